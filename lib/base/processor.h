// How many processors there are, and which SIMD instructions the kernels may use.
#ifndef GRAM_BASE_PROCESSOR_H
#define GRAM_BASE_PROCESSOR_H

typedef enum Simd { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512, SIMD_COUNT } Simd;

// The best that this processor has. GRAM_SIMD=portable|avx2 lowers it, to test the other paths.
Simd processor_simd(void);

int processor_count(void); // that this process may run on

#endif
