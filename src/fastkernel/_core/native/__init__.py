"""The compiled backend: `engine.pyx` as `<instruction set>_<precision>`, and `machine`."""
