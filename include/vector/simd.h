/*
 * Run-time choice between a kernel's AVX2 build and its portable twin.
 */
#ifndef COLUMNAR_VECTOR_SIMD_H
#define COLUMNAR_VECTOR_SIMD_H

#include "compat.h"

/* Whether to call AVX2 builds. Set when the library loads; tests clear it to reach the twins. */
extern bool simd_use_avx2;

extern void simd_init(void);

#ifdef __x86_64__
#define SIMD_HAVE_AVX2 1
#define SIMD_TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define SIMD_TARGET_AVX2
#endif

#define CACHE_LINE 64

#define SIMD_INLINE static inline __attribute__((always_inline))

/*
 * Defines `type name params`, which runs the SIMD_INLINE function name##_body as compiled for the
 * CPU at hand. `args` repeats the parameters' names. Put `static` in front for a private kernel.
 */
#define SIMD_KERNEL(type, name, params, args)                                                      \
	type name params;                                                                              \
	static SIMD_TARGET_AVX2 type name##_avx2 params                                                \
	{                                                                                              \
		return name##_body args;                                                                   \
	}                                                                                              \
	type name params                                                                               \
	{                                                                                              \
		return simd_use_avx2 ? name##_avx2 args : name##_body args;                                \
	}

#endif
