/* One SIMD register of FK_REAL, and the few operations on it that are not plain arithmetic. */
#if defined(__AVX512F__)
#define FK_BYTES 64
#define FK_X86(op, type) _mm512_##op##_##type
#elif defined(__AVX2__)
#define FK_BYTES 32
#define FK_X86(op, type) _mm256_##op##_##type
#else
#define FK_BYTES 16
#define FK_X86(op, type) _mm_##op##_##type
#endif

typedef FK_REAL real;
typedef real vec __attribute__((vector_size(FK_BYTES), aligned(sizeof(real))));
typedef __typeof__((vec){0} > (vec){0}) vec_bits;
enum { LANES = FK_BYTES / sizeof(real), SINGLE = sizeof(real) == 4 };

static inline vec splat(real x) { return x - (vec){0}; }

/* a > b ? x : y, lane by lane. */
static inline vec if_greater(vec a, vec b, vec x, vec y) {
    vec_bits mask = a > b;
    return (vec)((mask & (vec_bits)x) | (~mask & (vec_bits)y));
}

/* a b + c. Left to itself, a compiler fuses some such sums and not others, and then a row's
   score would depend on which loop it went through. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
static inline double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
#else
static inline double fused(double a, double b, double c) { return a * b + c; }
#endif

/* Moves the low bits of each lane into its exponent field. */
static inline vec to_exponent(vec x) { return (vec)((vec_bits)x << (SINGLE ? 23 : 52)); }

/* The sum of the lanes, by way of 16-byte parts, which compiles to a few shuffles. */
static inline real vsum(vec x) {
    typedef real part __attribute__((vector_size(16)));
    union { vec whole; part parts[FK_BYTES / 16]; } split = {x};
    for (int half = FK_BYTES / 32; half; half /= 2)
        for (int k = 0; k < half; k++) split.parts[k] += split.parts[k + half];
    part sum = split.parts[0];
    return SINGLE ? (sum[0] + sum[2 * SINGLE]) + (sum[1] + sum[3 * SINGLE]) : sum[0] + sum[1];
}

/* The empty asm stops GCC from deleting a loop or a function that only prefetches. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

#if defined(__x86_64__)
#include <immintrin.h>
typedef float vec_ps __attribute__((vector_size(FK_BYTES)));
typedef double vec_pd __attribute__((vector_size(FK_BYTES)));

static inline vec vmax(vec a, vec b) {
    return SINGLE ? (vec)FK_X86(max, ps)((vec_ps)a, (vec_ps)b)
                  : (vec)FK_X86(max, pd)((vec_pd)a, (vec_pd)b);
}

#if defined(__FMA__)
static inline vec vfused(vec a, vec b, vec c) {
    return SINGLE ? (vec)FK_X86(fmadd, ps)((vec_ps)a, (vec_ps)b, (vec_ps)c)
                  : (vec)FK_X86(fmadd, pd)((vec_pd)a, (vec_pd)b, (vec_pd)c);
}
#else
static inline vec vfused(vec a, vec b, vec c) { return a * b + c; }
#endif

/* Subnormal results cost a hundred cycles each, and narrow kernels produce many. */
static inline unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
}
static inline void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
#else
static inline vec vmax(vec a, vec b) { return if_greater(a, b, a, b); }
static inline vec vfused(vec a, vec b, vec c) { return a * b + c; }
static inline unsigned flush_subnormals(void) { return 0; }
static inline void restore_subnormals(unsigned mode) { (void)mode; }
#endif
