"""The compiled core: one engine source, built for each instruction set and precision.

Where it cannot be built the package installs without it and runs on NumPy, unless
FASTKERNEL_REQUIRE_NATIVE=1 makes that an error.
"""

import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

NATIVE = Path("src/fastkernel/_core/native")
GENERATED = Path("build/generated")
REQUIRED = os.environ.get("FASTKERNEL_REQUIRE_NATIVE") == "1"

PRECISIONS = {"float32": "float", "float64": "double"}
INSTRUCTION_SETS = {"baseline": []}
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    INSTRUCTION_SETS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}

# Neither floating-point flag changes a result: they only let square roots and sums vectorise.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast"]
# (compile, link) for GCC and LLVM, then for Apple's Clang.
OPENMP_FLAGS = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]
# One wheel serves every Python from 3.11, except the free-threaded builds.
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")


def extension(source, flags=(), macros=()):
    return Extension(
        f"fastkernel._core.native.{source.stem}",
        [source.as_posix()],
        include_dirs=[NATIVE.as_posix()],
        depends=[header.as_posix() for header in NATIVE.glob("*.h")],
        define_macros=[*macros, *[("Py_LIMITED_API", "0x030B0000")] * LIMITED_API],
        py_limited_api=LIMITED_API,
        extra_compile_args=[*FLAGS, *flags],
    )


def engine_named(name):
    """Cython names a module after its file, so each build gets a file that includes the engine."""
    wrapper = GENERATED / f"{name}.pyx"
    if not wrapper.exists():
        GENERATED.mkdir(parents=True, exist_ok=True)
        wrapper.write_text('include "engine.pyx"\n')
    return wrapper


class BuildWithOpenMP(build_ext):
    def build_extensions(self):
        if self.compiler.compiler_type == "msvc":
            flags = self.use_clang_cl()
        else:
            usable = (pair for pair in OPENMP_FLAGS if self.links_openmp(*pair))
            flags = next(usable, OPENMP_FLAGS[0])
        for ext in self.extensions:
            ext.extra_compile_args += flags[0]
            ext.extra_link_args = flags[1]
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def use_clang_cl(self):
        """MSVC has no vector types. LLVM's stand-in for it does, and brings an OpenMP runtime."""
        self.compiler.initialize()
        self.compiler.cc = shutil.which("clang-cl") or "clang-cl"
        for ext in self.extensions:
            ext.extra_compile_args = [f"/clang:{flag}" for flag in ext.extra_compile_args]
        return ["/clang:-fopenmp"], [str(Path(self.compiler.cc).parents[1] / "lib" / "libomp.lib")]

    def links_openmp(self, compile_flags, link_flags):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=compile_flags)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=link_flags)
            except (BaseError, CCompilerError):
                return False
        return True


extensions = cythonize(
    [extension(NATIVE / "machine.pyx")]
    + [
        extension(engine_named(f"{isa}_{precision}"), flags, [("FK_REAL", c_type)])
        for isa, flags in INSTRUCTION_SETS.items()
        for precision, c_type in PRECISIONS.items()
    ],
    build_dir="build/cython",
    include_path=[NATIVE.as_posix()],
    compiler_directives={
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "initializedcheck": False,
        "cdivision": True,
        "auto_pickle": False,
    },
)
for ext in extensions:
    ext.optional = not REQUIRED

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildWithOpenMP},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if LIMITED_API else {},
)
