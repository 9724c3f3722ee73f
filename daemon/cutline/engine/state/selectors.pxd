cimport cython

from cutline.engine.state.labels cimport Label, Labels

cdef int MOST_CACHED


@cython.final
cdef class Selector:
    cdef readonly tuple terms
    cdef readonly int users
    cdef bytearray mask
    cdef list few
    cdef long long version


@cython.final
cdef class Selectors:
    cdef Labels labels
    cdef readonly dict of, by_terms
    cdef set masked
    cdef dict usable

    @cython.locals(before=Selector, selector=Selector)
    cpdef void assign(self, int vertex, tuple terms)
    cpdef Selector selector_of(self, int vertex)
    cpdef bint allows(self, int vertex, int part) except -1
    @cython.locals(part=int, mask=bytearray)
    cpdef bytearray mask_of(self, Selector selector)
    cpdef set parts_of(self, Selector selector)
    @cython.locals(part=int)
    cpdef frozenset usable_values(self, Label label, frozenset selectors)
    @cython.locals(selector=Selector)
    cdef void _drop_masks(self)
