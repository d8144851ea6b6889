def instruction_sets() -> list[str]:
    """The builds that this machine can run, fastest first."""

def openmp_threads() -> int:
    """The calling thread's OpenMP limit, as OMP_NUM_THREADS or threadpoolctl set it."""

def release_threads() -> None:
    """End the calling thread's OpenMP workers. They restart when next needed."""

def has_llvm_runtime() -> bool:
    """Whether OpenMP is LLVM's libomp, and not GCC's libgomp."""
