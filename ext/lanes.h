/* Compiles the file named by LOOPS once for each instruction set, with `vec` a vector of LANES floats.
 *
 * cpu.h leaves vectors to the compiler. This is for loops whose sums must stay in registers, where it
 * cannot be relied on. LOOPS defines functions with LOOP(name), and PICK(name) gives the one for this CPU.
 * Arithmetic acts on each lane alone, so the width never changes a result.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "cpu.h"
#if PT_X86
#include <immintrin.h>
#endif

/* The first start of a cache line at or after `memory`, which needs 16 floats to spare. */
static inline float *line_start(float *memory) { return memory + (0 - (uintptr_t)memory) % 64 / sizeof(float); }

#define JOIN_(name, set) name##_##set
#define JOIN(name, set) JOIN_(name, set)
#define LOOP(name) TARGET static void JOIN(name, SET)
#define vec JOIN(vec, SET)
#define LANES ((int)(sizeof(vec) / sizeof(float)))
#define AT(pointer) (*(vec *)(pointer)) /* the vector at any float's address */
#define SPLAT(value) ((value) - (vec){0})
#undef MAX
#define MAX(a, b) JOIN(max, SET)(a, b) /* a > b ? a : b */
#define SQRT(v) JOIN(sqrt, SET)(v)
/* Pairs of 16-bit integers, a pair a lane. PAIRS rounds two `vec` into pairs, and DOT(a, b) is the sum of the
 * two products in each lane. Integer sums are exact, and take half the loads of float ones. */
#define ints JOIN(ints, SET)
#define INTS(pointer) (*(ints *)(pointer))
#define PAIRS(low, high) ((ROUND(low) & 0xffff) | ROUND(high) * 65536)
#define ROUND(v) JOIN(round, SET)(v)
#define DOT(a, b) JOIN(dot, SET)(a, b)
/* The running sums of LANES pixels, less `level` each, and the last lane in every lane. */
#define SCAN(pixels, level) JOIN(scan, SET)(pixels, level)
#define LAST(v) SPLAT(((float *)&(v))[LANES - 1])

#if defined(__GNUC__)
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
#define EACH(i, floats) _Pragma("GCC unroll 20") for (int i = 0; i < (floats) / LANES; i++)
#define ROLLED _Pragma("GCC unroll 1") /* where unrolling would push the sums out of their registers */
typedef float vec_portable VECTOR(16);
typedef int32_t ints_portable VECTOR(16);

PT_INLINE ints_portable round_portable(vec_portable v) {
#if PT_X86
    return (ints_portable)_mm_cvtps_epi32(v);
#else
    return (ints_portable){rintf(v[0]), rintf(v[1]), rintf(v[2]), rintf(v[3])};
#endif
}

PT_INLINE vec_portable max_portable(vec_portable a, vec_portable b) {
#if PT_X86
    return _mm_max_ps(a, b);
#else
    for (int i = 0; i < 4; i++) a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
#endif
}

PT_INLINE vec_portable sqrt_portable(vec_portable v) {
    return (vec_portable){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

PT_INLINE vec_portable scan_portable(const uint8_t *pixels, int level) {
    const int a = pixels[0] - level, b = a + pixels[1] - level, c = b + pixels[2] - level;
    return (vec_portable){a, b, c, c + pixels[3] - level};
}
#else
#define EACH(i, floats) for (int i = 0; i < (floats); i++)
#define ROLLED
typedef float vec_portable;
typedef int32_t ints_portable;
#define round_portable (int32_t)rintf

PT_INLINE float max_portable(float a, float b) { return a > b ? a : b; }
#define sqrt_portable sqrtf
PT_INLINE float scan_portable(const uint8_t *pixels, int level) { return (float)(pixels[0] - level); }
#endif

PT_INLINE ints_portable dot_portable(ints_portable a, ints_portable b) {
#if PT_X86
    return (ints_portable)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return (((a & 0xffff) ^ 0x8000) - 0x8000) * (((b & 0xffff) ^ 0x8000) - 0x8000) + (a >> 16) * (b >> 16);
#endif
}

#define SET portable
#define TARGET
#include LOOPS
#undef SET
#undef TARGET

#if PT_X86
typedef float vec_avx2 VECTOR(32);
typedef int32_t ints_avx2 VECTOR(32);
#define round_avx2 (ints_avx2)_mm256_cvtps_epi32
#define dot_avx2(a, b) (ints_avx2)_mm256_madd_epi16((__m256i)(a), (__m256i)(b))
#define max_avx2 _mm256_max_ps
#define sqrt_avx2 _mm256_sqrt_ps

PT_TARGET_AVX2 PT_INLINE vec_avx2 scan_avx2(const uint8_t *pixels, int level) {
    __m128i v = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i *)pixels));
    v = _mm_sub_epi16(v, _mm_set1_epi16(level));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 2));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 4));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 8));
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(v));
}

#define SET avx2
#define TARGET PT_TARGET_AVX2
#include LOOPS
#undef SET
#undef TARGET

typedef float vec_avx512 VECTOR(64);
typedef int32_t ints_avx512 VECTOR(64);
#define round_avx512 (ints_avx512)_mm512_cvtps_epi32
#define dot_avx512(a, b) (ints_avx512)_mm512_madd_epi16((__m512i)(a), (__m512i)(b))
#define max_avx512 _mm512_max_ps
#define sqrt_avx512 _mm512_sqrt_ps

PT_TARGET_AVX512 PT_INLINE vec_avx512 scan_avx512(const uint8_t *pixels, int level) {
    const __m512i zero = _mm512_setzero_si512();
    __m512i v = _mm512_sub_epi32(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)pixels)),
                                 _mm512_set1_epi32(level));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 15));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 14));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 12));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 8));
    return _mm512_cvtepi32_ps(v);
}

#define SET avx512
#define TARGET PT_TARGET_AVX512
#include LOOPS
#undef SET
#undef TARGET

#define PICK(name) (pt_path == PT_AVX512 ? name##_avx512 : pt_path == PT_AVX2 ? name##_avx2 : name##_portable)
#else
#define PICK(name) name##_portable
#endif

/* Short names must not reach the code that Cython writes after this. */
#undef vec
#undef AT
#undef MAX
#undef SQRT
#undef ints
#undef ROUND
