#include "lib/base/processor.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static Simd chosen;

static Simd detect(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
        return SIMD_AVX512;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return SIMD_AVX2;
    }
#endif
    return SIMD_PORTABLE;
}

__attribute__((constructor)) static void choose(void) {
    static const char *const names[SIMD_COUNT] = {"portable", "avx2", "avx512"};
    const char *wanted = getenv("GRAM_SIMD");
    chosen = detect();
    for (Simd simd = 0; wanted && simd < chosen; simd++) {
        if (strcmp(wanted, names[simd]) == 0) {
            chosen = simd;
        }
    }
}

Simd processor_simd(void) {
    return chosen;
}

int processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
