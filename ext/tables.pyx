"""Reads rows of plain numbers. With `np.loadtxt`, that would be half the cost of scoring them."""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport isinf

import numpy as np

cdef enum:
    EXACT = 15  # So many digits, and their power of ten, are exact as doubles: one division rounds correctly.


def plain_table(bytes data not None):
    """Read a file of nothing but equally long rows of numbers, as most are. Any other file gives None.

    The delimiter is a comma if the first line has one, and otherwise spaces or tabs.
    """
    cdef bytes text = data.rstrip() + b"\n"
    cdef bytes first = text[: text.index(b"\n")]
    cdef bint has_commas = b"," in first
    cdef Py_ssize_t rows = text.count(b"\n"), columns = len(first.split(b"," if has_commas else None)), i, j
    cdef const char *at = text  # Nothing passes a line's end but the step to the next row.
    cdef const char *end
    if not 0 < 2 * rows * columns <= len(text):
        return None
    table = np.empty((rows, columns))
    cdef double[:, ::1] values = table
    for i in range(rows):
        for j in range(columns):
            end = number(past_blanks(at), &values[i, j])
            if end == NULL or isinf(values[i, j]):
                return None
            at = past_blanks(end)
            if j == columns - 1:
                at += at[0] == b"\r"
                if at[0] != b"\n":
                    return None
            elif at[0] != b"," if has_commas else at == end:
                return None
            at += has_commas or j == columns - 1
    return table


cdef inline const char *past_blanks(const char *at) noexcept:
    while at[0] == b" " or at[0] == b"\t":
        at += 1
    return at


cdef inline const char *number(const char *start, double *value) noexcept:
    """Read one number, and return its end, or NULL if there is none."""
    cdef const char *at = start + (start[0] == b"-")
    cdef char *end
    cdef long long whole = 0, power = 1
    cdef int digits = 0, after_point = 0
    while digits <= EXACT and (b"0" <= at[0] <= b"9" or (at[0] == b"." and not after_point)):
        if at[0] == b".":
            after_point = 1
        else:
            whole, power, digits = 10 * whole + (at[0] - c"0"), power * (10 if after_point else 1), digits + 1
        at += 1
    if 0 < digits <= EXACT and at[0] != b"e" and at[0] != b"E":
        value[0] = (-1.0 if start[0] == b"-" else 1.0) * whole / power
        return at
    try:
        value[0] = PyOS_string_to_double(start, &end, NULL)
    except ValueError:
        return NULL
    return end
