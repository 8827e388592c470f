# What every module with vector loops needs. Each module holds its own choice of instruction set.
# lanes.h brings in the module's header, so the module declares its loops with `cdef extern from *`.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t  # no-cython-lint
from libc.string cimport memcpy, memset  # no-cython-lint

import os

import numpy as np  # no-cython-lint

cdef extern from "lanes.h" nogil:
    enum:
        LINE

    int pt_path
    int pt_best_path()
    float *line_start(float *)


cdef class Scratch:
    """Uncleared floats that start on a cache line. They are quicker to get than an array."""

    cdef bytearray block
    cdef float *floats

    def __cinit__(self, size_t count):
        self.block = PyByteArray_FromStringAndSize(NULL, (count + LINE) * sizeof(float))
        self.floats = line_start(<float *> PyByteArray_AS_STRING(self.block))


def paths():
    """List the instruction sets that this CPU can run, slowest first."""
    return ["portable", "avx2", "avx512"][:pt_best_path() + 1]


def use_path(name):
    """Run this module's loops with one of paths()."""
    global pt_path
    if name not in paths():
        raise ValueError(f"PARTTRACK_SIMD: this CPU runs {', '.join(paths())}, not {name!r}")
    pt_path = paths().index(name)


use_path(os.environ.get("PARTTRACK_SIMD") or paths()[pt_best_path()])
