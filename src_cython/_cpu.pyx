"""Asks the CPU what it can run. Compiled without any instruction-set flag."""

cdef extern from *:
    """
    #ifdef __x86_64__
    /* Every CPU with AVX2 also has F16C, which older compilers cannot ask about. */
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (__builtin_cpu_supports("avx512f") && \
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    const bint HAS_AVX2, HAS_AVX512


def supports(str instruction_set):
    return {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}[instruction_set]
