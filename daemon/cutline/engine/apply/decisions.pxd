cimport cython

from cutline.engine.apply cimport vertex_edits
from cutline.engine.apply.billing cimport Billing
from cutline.engine.apply.journal cimport Journal
from cutline.engine.apply.traffic cimport Traffic
from cutline.engine.state.rate_limit cimport RateLimit
from cutline.engine.state.state cimport State


@cython.final
cdef class DecisionHandlers:
    cdef State state
    cdef Traffic traffic
    cdef Billing billing
    cdef RateLimit rate_limit
    cdef readonly Journal journal
    cdef readonly object pending, jobs, counts
    cdef dict by_type

    @cython.locals(vertex=int, part=int)
    cdef void _place(self, place)
    @cython.locals(vertex=int, moves=dict)
    cdef void _move(self, move)
    @cython.locals(index=dict, target=int)
    cdef void _shift(self, int vertex, move)
    cdef void _note_start(self, move)
    @cython.locals(index=int)
    cdef int _receiving(self, str part, int vertex) except -1
    cdef int _slot(self, str name) except -1
