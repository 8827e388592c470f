/* Compiles a module's loops once for each instruction set. setup.py defines LOOPS as NAME.h for NAME.pyx.
 *
 * NAME.h defines functions with LOOP(name), and PICK(name) gives the one for this CPU. What it must define only
 * once goes under `#ifdef FIRST_PASS`. A loop is plain C where the compiler vectorises it well. Where sums must
 * stay in registers, it uses `vec`, a vector of LANES floats. Arithmetic acts on each lane alone and nothing is
 * fused (see setup.py), so the width never changes a result.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { PT_PORTABLE, PT_AVX2, PT_AVX512 };
static int pt_path = PT_PORTABLE;

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#define PT_X86 1
#define HOLD(v) __asm__("" : "+v"(v)) /* Keeps v in a register, where the compiler would load it for each use. */
#else
#define HOLD(v)
#endif

#define PASTE(name, set) name##_##set
#define JOIN(name, set) PASTE(name, set)
#define OF_SET(name) JOIN(name, SET) /* The version of a name for the instruction set being compiled. */
#define LOOP(name) OF_SET(TARGET) static void OF_SET(name)
#define HELPER(name) OF_SET(TARGET) PT_INLINE void OF_SET(name) /* A piece of a loop; call OF_SET(name). */
#define vec OF_SET(vec)
#define LANES ((int)(sizeof(vec) / sizeof(float)))
#define AT(pointer) (*(vec *)(pointer)) /* The vector at any float's address. */
#define SPLAT(value) ((value) - (vec){0}) /* The value in every lane. */
#undef MAX
#define MAX OF_SET(max) /* a > b ? a : b, in each lane. */
#define LARGEST OF_SET(largest) /* The largest of a vector's lanes. */
#define SQRT OF_SET(sqrt)
#define SCAN OF_SET(scan) /* The running sums of LANES pixels, less a level each. */
/* `ints` has a pair of 16-bit integers in each lane. PAIRS rounds two `vec` into pairs, and ADD_DOT adds each
 * lane's two products to `sum`. Integer sums are exact, and take half the loads of float ones. */
#define ints OF_SET(ints)
#define INTS(pointer) (*(ints *)(pointer))
#define PAIRS(low, high) ((OF_SET(round)(low) & 0xffff) | OF_SET(round)(high) * 65536)
#define ADD_DOT(sum, a, b) (sum = OF_SET(dot)(sum, a, b))

/* EACH(i, floats) counts the vectors in so many floats, and is unrolled so that they stay in registers.
 * ROLLED and UNROLLED are hints: GCC vectorises a short loop well only if it stays a loop, with none inside it. */
#if defined(__GNUC__)
#define PT_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")
#define ROLLED _Pragma("GCC unroll 1")
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
#define FLOATS(v) __builtin_convertvector(v, vec) /* Converts `ints`. */
#define EACH(i, floats) _Pragma("GCC unroll 20") for (int i = 0; i < (floats) / LANES; i++)
typedef float vec_portable VECTOR(16);
typedef int32_t ints_portable VECTOR(16);

#if PT_X86
#define round_portable (ints_portable)_mm_cvtps_epi32
#define max_portable _mm_max_ps
#define dot_portable(sum, a, b) sum + (ints_portable)_mm_madd_epi16((__m128i)(a), (__m128i)(b))
#else
#define round_portable(v) (ints_portable){rintf((v)[0]), rintf((v)[1]), rintf((v)[2]), rintf((v)[3])}

PT_INLINE vec_portable max_portable(vec_portable a, vec_portable b) {
    for (int i = 0; i < 4; i++) a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
}
#endif

PT_INLINE float largest_portable(vec_portable v) {
    v = max_portable(v, ((vec_portable){v[2], v[3], v[2], v[3]}));
    return v[0] > v[1] ? v[0] : v[1];
}

PT_INLINE vec_portable sqrt_portable(vec_portable v) {
    return (vec_portable){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

PT_INLINE vec_portable scan_portable(const uint8_t *pixels, int level) {
    const int a = pixels[0] - level, b = a + pixels[1] - level, c = b + pixels[2] - level;
    return (vec_portable){a, b, c, c + pixels[3] - level};
}
#else /* Other compilers get vectors of one lane. */
#define PT_INLINE static __forceinline
#define UNROLLED
#define ROLLED
#define FLOATS(v) (float)(v)
#define EACH(i, floats) for (int i = 0; i < (floats); i++)
typedef float vec_portable;
typedef int32_t ints_portable;
#define round_portable (int32_t)rintf
PT_INLINE float max_portable(float a, float b) { return a > b ? a : b; }
#define largest_portable
#define sqrt_portable sqrtf
#define scan_portable(pixels, level) (float)(*(pixels) - (level))
#endif

#if !PT_X86
PT_INLINE ints_portable dot_portable(ints_portable sum, ints_portable a, ints_portable b) {
    return sum + (((a & 0xffff) ^ 0x8000) - 0x8000) * (((b & 0xffff) ^ 0x8000) - 0x8000) + (a >> 16) * (b >> 16);
}
#endif

enum { LINE = 16 }; /* So many floats fill a cache line, and the widest vector. */

/* Gives the first start of a cache line at or after `memory`, which needs LINE floats to spare. */
static inline float *line_start(float *memory) { return memory + (0 - (uintptr_t)memory) % 64 / sizeof(float); }

#define TARGET_portable
#define SET portable
#define FIRST_PASS
#include LOOPS
#undef FIRST_PASS
#undef SET

#if PT_X86
typedef float vec_avx2 VECTOR(32);
typedef int32_t ints_avx2 VECTOR(32);
#define round_avx2 (ints_avx2)_mm256_cvtps_epi32
#define dot_avx2(sum, a, b) sum + (ints_avx2)_mm256_madd_epi16((__m256i)(a), (__m256i)(b))
#define max_avx2 _mm256_max_ps
#define largest_avx2(v) largest_portable(_mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)))
#define sqrt_avx2 _mm256_sqrt_ps
#define TARGET_avx2 __attribute__((target("avx2")))

TARGET_avx2 PT_INLINE vec_avx2 scan_avx2(const uint8_t *pixels, int level) {
    __m128i v = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i *)pixels));
    v = _mm_sub_epi16(v, _mm_set1_epi16(level));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 2));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 4));
    v = _mm_add_epi16(v, _mm_slli_si128(v, 8));
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(v));
}

#define SET avx2
#include LOOPS
#undef SET

typedef float vec_avx512 VECTOR(64);
typedef int32_t ints_avx512 VECTOR(64);
#define round_avx512 (ints_avx512)_mm512_cvtps_epi32
#define dot_avx512(sum, a, b) (ints_avx512)_mm512_dpwssd_epi32((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#define max_avx512 _mm512_max_ps
#define largest_avx512 _mm512_reduce_max_ps
#define sqrt_avx512 _mm512_sqrt_ps
#define TARGET_avx512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))

TARGET_avx512 PT_INLINE vec_avx512 scan_avx512(const uint8_t *pixels, int level) {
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
#include LOOPS
#undef SET

static int pt_best_path(void) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni"))
        return PT_AVX512;
    return __builtin_cpu_supports("avx2") ? PT_AVX2 : PT_PORTABLE;
}

#define PICK(name) (pt_path == PT_AVX512 ? name##_avx512 : pt_path == PT_AVX2 ? name##_avx2 : name##_portable)
#else
#define pt_best_path() PT_PORTABLE
#define PICK(name) name##_portable
#endif

/* Short names must not reach the code that Cython writes after this. */
#undef vec
#undef AT
#undef MAX
#undef SQRT
#undef ints
