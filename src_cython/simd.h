/* Vector types and the few operations that C's operators do not give. The loops are in Cython. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A block's sizes are constants only once it is inlined; then its arrays become registers. */
#define UNROLLED __attribute__((always_inline)) void
#define VECTOR static inline __attribute__((always_inline))

typedef double vd __attribute__((vector_size(8 * LANES)));
typedef float vf __attribute__((vector_size(8 * LANES)));
typedef float vh __attribute__((vector_size(4 * LANES)));
typedef int64_t vi __attribute__((vector_size(8 * LANES)));
typedef uint64_t vu __attribute__((vector_size(8 * LANES)));
/* An array that came from another process, as on Dask, may begin at any byte. */
typedef double unaligned_vd __attribute__((vector_size(8 * LANES), aligned(1)));
typedef float unaligned_vh __attribute__((vector_size(4 * LANES), aligned(4)));

VECTOR vd splat(double x) { return x - (vd){0}; }
VECTOR vf splat_single(float x) { return x - (vf){0}; }
VECTOR vd load_double(const double *p) { return *(const unaligned_vd *)p; }
VECTOR void store(double *p, vd v) { *(unaligned_vd *)p = v; }
/* Into the second-level cache: the first has too few miss buffers to keep memory busy.
   Without the empty statement, GCC deletes a function or a loop that only prefetches. */
VECTOR void prefetch(const void *p) {
    __builtin_prefetch(p, 0, 2);
    __asm__ volatile("");
}

/* The "first" forms touch min(n, LANES) elements, for n >= 1; the other lanes load as zero. */
#if LANES == 8
VECTOR __mmask8 first(ptrdiff_t n) { return n >= 8 ? 255 : (1u << n) - 1; }
VECTOR vd load_float(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
VECTOR vd load_first_double(const double *p, ptrdiff_t n) {
    return _mm512_maskz_loadu_pd(first(n), p);
}
VECTOR vd load_first_float(const float *p, ptrdiff_t n) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first(n), p));
}
VECTOR void store_first(double *p, vd v, ptrdiff_t n) { _mm512_mask_storeu_pd(p, first(n), v); }
VECTOR vd ones_first(ptrdiff_t n) { return _mm512_maskz_mov_pd(first(n), splat(1)); }
VECTOR vd vsqrt(vd v) { return _mm512_sqrt_pd(v); }
VECTOR vd if_less(vd a, vd b, vd yes, vd no) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes);
}
VECTOR vd if_equal(vd a, vd b, vd yes, vd no) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ), no, yes);
}
VECTOR vd pairs_added(vd a, vd b) { return _mm512_unpacklo_pd(a, b) + _mm512_unpackhi_pd(a, b); }
VECTOR __m256d halves_added(vd v) {
    return _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1);
}
#elif LANES == 4
VECTOR __m256i first(ptrdiff_t n) { return (__m256i)((vi){0, 1, 2, 3} < (int64_t)n); }
VECTOR vd load_float(const float *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
VECTOR vd load_first_double(const double *p, ptrdiff_t n) {
    return _mm256_maskload_pd(p, first(n));
}
VECTOR vd load_first_float(const float *p, ptrdiff_t n) {
    __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(n < 4 ? n : 4), _mm_setr_epi32(0, 1, 2, 3));
    return _mm256_cvtps_pd(_mm_maskload_ps(p, mask));
}
VECTOR void store_first(double *p, vd v, ptrdiff_t n) {
    if (n >= 4) store(p, v); else _mm256_maskstore_pd(p, first(n), v);
}
VECTOR vd ones_first(ptrdiff_t n) { return (vd)((vi)first(n) & (vi)splat(1)); }
VECTOR vd vsqrt(vd v) { return _mm256_sqrt_pd(v); }
VECTOR vd if_less(vd a, vd b, vd yes, vd no) { return _mm256_blendv_pd(no, yes, (vd)(a < b)); }
VECTOR vd if_equal(vd a, vd b, vd yes, vd no) { return _mm256_blendv_pd(no, yes, (vd)(a == b)); }
VECTOR vd pairs_added(vd a, vd b) { return _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b); }
VECTOR __m256d halves_added(vd v) { return v; }
#else
VECTOR vd load_float(const float *p) { return (vd){p[0], p[1]}; }
VECTOR vd load_first_double(const double *p, ptrdiff_t n) {
    return n >= 2 ? load_double(p) : (vd){p[0], 0};
}
VECTOR vd load_first_float(const float *p, ptrdiff_t n) {
    return n >= 2 ? load_float(p) : (vd){p[0], 0};
}
VECTOR void store_first(double *p, vd v, ptrdiff_t n) { if (n >= 2) store(p, v); else *p = v[0]; }
VECTOR vd ones_first(ptrdiff_t n) { return (vd){1, n >= 2}; }
VECTOR vd vsqrt(vd v) { return (vd){__builtin_sqrt(v[0]), __builtin_sqrt(v[1])}; }
VECTOR vd blend(vi mask, vd yes, vd no) { return (vd)((mask & (vi)yes) | (~mask & (vi)no)); }
#ifdef __x86_64__ /* GCC 12 crashes on nested selections by C's own comparisons. */
VECTOR vd if_less(vd a, vd b, vd yes, vd no) { return blend((vi)_mm_cmplt_pd(a, b), yes, no); }
VECTOR vd if_equal(vd a, vd b, vd yes, vd no) { return blend((vi)_mm_cmpeq_pd(a, b), yes, no); }
#else
VECTOR vd if_less(vd a, vd b, vd yes, vd no) { return blend((vi)(a < b), yes, no); }
VECTOR vd if_equal(vd a, vd b, vd yes, vd no) { return blend((vi)(a == b), yes, no); }
#endif
#endif

/* A vector of floats from 16-bit ones. */
typedef uint16_t unaligned_halves __attribute__((vector_size(4 * LANES), aligned(1)));
typedef uint32_t float_bits __attribute__((vector_size(8 * LANES)));
VECTOR float_bits load_bits(const void *p) {
#if LANES == 8
    return (float_bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p));
#else
    return __builtin_convertvector(*(const unaligned_halves *)p, float_bits);
#endif
}
VECTOR vf load_bfloats(const void *p) { return (vf)(load_bits(p) << 16); }
VECTOR vf load_halves(const void *p) {
#if LANES == 8
    return _mm512_cvtph_ps(_mm256_loadu_si256(p));
#elif LANES == 4
    return _mm256_cvtph_ps(_mm_loadu_si128(p));
#else
    /* The product moves the exponent's bias from 15 to 127. An exponent of all ones stays so. */
    float_bits bits = load_bits(p), size = (bits & 0x7fff) << 13;
    float_bits not_finite = (float_bits)(size >= 0x7c00 << 13) & 0x7f800000;
    return (vf)((float_bits)((vf)size * 0x1p112f) | not_finite | (bits & 0x8000) << 16);
#endif
}

#define load(p) _Generic(*(p), float: load_float, double: load_double)(p)
#define load_first(p, n) _Generic(*(p), float: load_first_float, double: load_first_double)(p, n)

/* total: the sum of a vector's lanes. add_totals: out[i] += the total of the i-th of four. */
#if LANES >= 4
VECTOR double total(vd v) {
    __m256d h = halves_added(v);
    return (h[0] + h[2]) + (h[1] + h[3]);
}
VECTOR void add_totals(double *out, vd a, vd b, vd c, vd d) {
    __m256d ab = halves_added(pairs_added(a, b)), cd = halves_added(pairs_added(c, d));
    __m256d sums = _mm256_permute2f128_pd(ab, cd, 0x21) + _mm256_blend_pd(ab, cd, 12);
    _mm256_storeu_pd(out, _mm256_loadu_pd(out) + sums);
}
#else
VECTOR double total(vd v) { return v[0] + v[1]; }
VECTOR void add_totals(double *out, vd a, vd b, vd c, vd d) {
    store(out, load_double(out) + (vd){total(a), total(b)});
    store(out + 2, load_double(out + 2) + (vd){total(c), total(d)});
}
#endif

/* Two doubles, for sparse lines: one load then brings two values, and loads bind those loops. */
typedef double pair __attribute__((vector_size(16)));
VECTOR pair pair_of(double first, double second) { return (pair){first, second}; }
VECTOR double half_of(pair v, int which) { return v[which]; }

/* GCC's own conversions work on half a vector at a time. */
#if LANES == 8
VECTOR vd widen(vf v, int half) {
    return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(v, 1) : _mm512_castps512_ps256(v));
}
#elif LANES == 4
VECTOR vd widen(vf v, int half) {
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
}
#else
VECTOR vd widen(vf v, int half) { return (vd){v[2 * half], v[2 * half + 1]}; }
#endif
VECTOR void store_single(float *p, vd v) { *(unaligned_vh *)p = __builtin_convertvector(v, vh); }

VECTOR vd vabs(vd v) { return (vd)((vi)v & INT64_MAX); }
/* A NaN in `a` survives. */
#if LANES == 8
VECTOR vd vmax(vd a, vd b) { return _mm512_max_pd(b, a); }
#elif LANES == 4
VECTOR vd vmax(vd a, vd b) { return _mm256_max_pd(b, a); }
#else
VECTOR vd vmax(vd a, vd b) { return if_less(a, b, b, a); }
#endif

/* Adding ROUNDER to a double rounds it to an integer, which then sits in the low bits. */
#define ROUNDER 6755399441055744.0
VECTOR vd two_to_the(vd rounded) { return (vd)(((vu)rounded + 1023) << 52); }
VECTOR vd exponent_of(vd v) { return (vd)(((vu)v >> 52) + (vu)splat(ROUNDER)) - (ROUNDER + 1023); }
