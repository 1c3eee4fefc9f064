/*
 * Detects what the CPU can run.
 */
#include "vector/simd.h"

#include "vector/select.h"

bool simd_use_avx2 = false;

void
simd_init(void)
{
#ifdef SIMD_HAVE_AVX2
	simd_use_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
	select_init();
#endif
}
