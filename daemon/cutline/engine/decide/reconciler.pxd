cimport cython

from cutline.engine.apply.journal cimport Journal
from cutline.engine.decide.dispatch cimport Dispatcher
from cutline.engine.decide.placement cimport Placer
from cutline.engine.decide.repairs cimport Repairs
from cutline.engine.state.rate_limit cimport RateLimit
from cutline.engine.state.state cimport State


@cython.final
cdef class Reconciler:
    cdef State state
    cdef Journal journal
    cdef Placer placer
    cdef Repairs repairs
    cdef Dispatcher dispatcher
    cdef RateLimit rate_limit
    cdef object pending, replanner

    cpdef double run(self, bint is_quiet, bint is_brief) except? -1
    cdef void _repair(self, bint is_quiet, bint is_brief)
    cdef double _expire_vertices(self) except? -1
    cdef void _announce_drained(self)
