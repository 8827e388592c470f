# Included by every kernel module that uses cpu.h; each module holds its own choice.

from libc.stdlib cimport free, malloc

import os

cdef extern from "cpu.h" nogil:
    enum:
        LINE

    int pt_path
    int pt_best_path()
    float *line_start(float *)
    void copy_line(float *, const float *, Py_ssize_t)


cdef class Scratch:
    """Uncleared floats that start on a cache line. They are quicker to get than an array."""

    cdef float *block
    cdef float *floats

    def __cinit__(self, unsigned int count):
        self.block = <float *> malloc((<size_t> count + LINE) * sizeof(float))
        if not self.block:
            raise MemoryError
        self.floats = line_start(self.block)

    def __dealloc__(self):
        free(self.block)


def paths():
    """The instruction sets that this CPU can run, slowest first."""
    return ["portable", "avx2", "avx512"][:pt_best_path() + 1]


def use_path(name):
    """Run this module's loops with one of paths()."""
    global pt_path
    if name not in paths():
        raise ValueError(f"PARTTRACK_SIMD: this CPU runs {', '.join(paths())}, not {name!r}")
    pt_path = paths().index(name)


use_path(os.environ.get("PARTTRACK_SIMD") or paths()[pt_best_path()])
