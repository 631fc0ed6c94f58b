# Reads a line of any real type, stride and byte order.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

cdef enum:
    FLOAT64, FLOAT32, FLOAT16, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL
    BFLOAT16
    SWAPPED = 16  # added for the other byte order

_KINDS = ("f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")

ctypedef fused stored:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Source:
    const char* at
    Py_ssize_t stride
    int kind


cdef int kind_of(array) except -1:
    dtype = array.dtype
    if dtype is FLOAT_TYPE:
        return FLOAT64
    if dtype.kind not in "biuf" and dtype.name == "bfloat16":
        return BFLOAT16
    return _KINDS.index(dtype.str[1:]) + (0 if dtype.isnative else SWAPPED)


cdef inline bint is_direct(Source source) noexcept nogil:
    cdef Py_ssize_t size = 8 if source.kind == FLOAT64 else 4
    return source.kind <= FLOAT32 and source.stride == size and <size_t>source.at % size == 0


cdef inline bint is_half(Source source) noexcept nogil:
    return source.kind in (FLOAT16, BFLOAT16) and source.stride == 2


cdef void read_as(
    stored value, Source source, const Py_ssize_t* index, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, size = sizeof(stored)
    cdef const char* entry
    cdef int byte
    if index == NULL and source.stride == size and source.kind < SWAPPED:
        for i in range(n):
            memcpy(&value, source.at + i * size, size)
            out[i] = <double>value
        return
    for i in range(n):
        entry = source.at + (i if index == NULL else index[i]) * source.stride
        if source.kind < SWAPPED:
            memcpy(&value, entry, size)
        else:
            for byte in range(size):
                (<char*>&value)[byte] = entry[size - 1 - byte]
        out[i] = <double>value


cdef inline double half_value(int32_t bits) noexcept nogil:
    cdef int32_t exponent = (bits >> 10) & 31, fraction = bits & 1023
    cdef int64_t power = <int64_t>(max(exponent, 1) - 25 + 1023) << 52
    cdef double value
    memcpy(&value, &power, 8)
    value *= fraction + (1024 if exponent else 0)
    if exponent == 31:
        value = NAN if fraction else INFINITY
    return -value if bits >> 15 else value


cdef inline float bfloat_value(uint32_t bits) noexcept nogil:
    """bfloat16 is the upper half of a float32."""
    cdef float value
    bits <<= 16
    memcpy(&value, &bits, 4)
    return value


cdef void read_halves(Source source, Py_ssize_t n, float* out) noexcept nogil:
    """Contiguous 16-bit floats. `out` is aligned to a vector."""
    cdef Py_ssize_t v, i, whole = <size_t>n // (2 * LANES)
    cdef uint16_t bits
    if source.kind == BFLOAT16:
        for v in range(whole):
            (<vf*>out)[v] = load_bfloats(source.at + v * 4 * LANES)
    else:
        for v in range(whole):
            (<vf*>out)[v] = load_halves(source.at + v * 4 * LANES)
    for i in range(whole * 2 * LANES, n):
        memcpy(&bits, source.at + 2 * i, 2)
        out[i] = bfloat_value(bits) if source.kind == BFLOAT16 else <float>half_value(bits)


cdef void read_line(
    Source source, const Py_ssize_t* index, Py_ssize_t n, double* out
) noexcept nogil:
    """Converts the first n entries, or those that `index` lists."""
    cdef int kind = source.kind % SWAPPED
    cdef Py_ssize_t i
    if kind == FLOAT64:
        read_as[double](0, source, index, n, out)
    elif kind == FLOAT32:
        read_as[float](0, source, index, n, out)
    elif kind == INT8:
        read_as[int8_t](0, source, index, n, out)
    elif kind == INT16:
        read_as[int16_t](0, source, index, n, out)
    elif kind == INT32:
        read_as[int32_t](0, source, index, n, out)
    elif kind == INT64:
        read_as[int64_t](0, source, index, n, out)
    elif kind == UINT8 or kind == BOOL:
        read_as[uint8_t](0, source, index, n, out)
    elif kind in (UINT16, FLOAT16, BFLOAT16):
        read_as[uint16_t](0, source, index, n, out)
    elif kind == UINT32:
        read_as[uint32_t](0, source, index, n, out)
    else:
        read_as[uint64_t](0, source, index, n, out)
    if kind == FLOAT16:
        for i in range(n):
            out[i] = half_value(<int32_t>out[i])
    elif kind == BFLOAT16:
        for i in range(n):
            out[i] = bfloat_value(<uint32_t>out[i])
    elif kind == BOOL:
        for i in range(n):
            out[i] = min(out[i], 1.0)
