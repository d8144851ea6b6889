"""What the processor and the OpenMP runtime offer. Built for the baseline only."""

cdef extern from "machine.h":
    int x86_level()
    enum:
        LLVM_RUNTIME

cdef extern from "omp.h":
    ctypedef int omp_pause_resource_t
    const omp_pause_resource_t omp_pause_soft
    int omp_pause_resource_all(omp_pause_resource_t kind)
    int omp_get_max_threads()


def instruction_sets():
    level = x86_level()
    return ["avx512"] * (level >= 4) + ["avx2"] * (level >= 3) + ["baseline"]


def openmp_threads():
    return omp_get_max_threads()


def release_threads():
    omp_pause_resource_all(omp_pause_soft)


def has_llvm_runtime():
    return bool(LLVM_RUNTIME)
