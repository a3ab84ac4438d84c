// Declares every variant of a kernel table, and a function that picks the one for this processor.
#ifndef GRAM_MATRIX_KERNELS_TABLE_H
#define GRAM_MATRIX_KERNELS_TABLE_H

#include "lib/base/processor.h"
#include "lib/matrix/matrix.h"

#if defined(GRAM_ONLY_PORTABLE)
#define SIMD_LEVELS(X, ...) \
    X(portable, __VA_ARGS__) X(portable, __VA_ARGS__) X(portable, __VA_ARGS__)
#elif defined(__x86_64__)
#define SIMD_LEVELS(X, ...) X(portable, __VA_ARGS__) X(avx2, __VA_ARGS__) X(avx512, __VA_ARGS__)
#else
#define SIMD_LEVELS(X, ...) X(portable, __VA_ARGS__)
#endif

#define DECLARE_VARIANTS(simd, Type, name) \
    extern const Type name##_##simd##_double, name##_##simd##_single;
#define LIST_VARIANTS(simd, name) {&name##_##simd##_double, &name##_##simd##_single},

#define DECLARE_KERNELS(Type, name)                                                                \
    SIMD_LEVELS(DECLARE_VARIANTS, Type, name)                                                      \
    static inline const Type *name(Precision precision) {                                          \
        static const Type *const variants[][PRECISION_COUNT] = {SIMD_LEVELS(LIST_VARIANTS, name)}; \
        return variants[processor_simd()][precision];                                              \
    }

#endif
