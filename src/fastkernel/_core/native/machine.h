#include <omp.h>
#if defined(KMP_VERSION_MAJOR)
#define LLVM_RUNTIME 1
#else
#define LLVM_RUNTIME 0
#endif

/* The highest x86-64 level that both the processor and the operating system support. */
#if defined(__x86_64__)
#include <cpuid.h>

#define FK_HAS(word, bits) (((word) & (bits)) == (bits))

static int x86_level(void) {
    unsigned a, b, c, d, basic, extended, saved;
    if (!__get_cpuid(1, &a, &b, &basic, &d) || !__get_cpuid(0x80000001, &a, &b, &extended, &d)
        || !__get_cpuid_count(7, 0, &a, &b, &c, &d)
        || !FK_HAS(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_FMA
                          | bit_CMPXCHG16B | bit_MOVBE | bit_OSXSAVE | bit_AVX | bit_F16C)
        || !FK_HAS(extended, bit_LAHF_LM | bit_LZCNT) || !FK_HAS(b, bit_BMI | bit_BMI2 | bit_AVX2))
        return 1;
    /* XCR0 lists the registers that the operating system saves on a context switch. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!FK_HAS(saved, 0x06u)) return 1;
    return FK_HAS(saved, 0xe6u)
        && FK_HAS(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL) ? 4 : 3;
}
#else
static int x86_level(void) { return 0; }
#endif
