/* Which vector instructions this CPU runs, and the hints that loops give the compiler. See lanes.h. */
#ifndef PT_CPU_H
#define PT_CPU_H
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { PT_PORTABLE, PT_AVX2, PT_AVX512 };

static int pt_path = PT_PORTABLE;

/* GCC vectorises a short loop well only if it stays a loop, and has none inside it. */
#if defined(__GNUC__)
#define PT_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")
#define ROLLED _Pragma("GCC unroll 1")
#else
#define PT_INLINE static __forceinline
#define UNROLLED
#define ROLLED
#endif

enum { LINE = 16 }; /* floats in a cache line, and in the widest vector */

/* The first start of a cache line at or after `memory`, which needs LINE floats to spare. */
static inline float *line_start(float *memory) { return memory + (0 - (uintptr_t)memory) % 64 / sizeof(float); }

/* Copies up to LINE floats. A whole line needs no call. */
static inline void copy_line(float *to, const float *from, ptrdiff_t count) {
    if (count == LINE) memcpy(to, from, LINE * sizeof(float));
    else memcpy(to, from, count * sizeof(float));
}

#if defined(__GNUC__) && defined(__x86_64__)
#define PT_X86 1
#define PT_TARGET_AVX2 __attribute__((target("avx2")))
#define PT_TARGET_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))

static int pt_best_path(void) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni"))
        return PT_AVX512;
    return __builtin_cpu_supports("avx2") ? PT_AVX2 : PT_PORTABLE;
}
#else
#define PT_X86 0

static int pt_best_path(void) { return PT_PORTABLE; }
#endif

#endif
