cimport cython

from cutline.engine.state.state cimport State


@cython.final
cdef class RateLimit:
    cdef State state
    cdef object recent

    cpdef void spend(self)
    cdef void _forget(self)
