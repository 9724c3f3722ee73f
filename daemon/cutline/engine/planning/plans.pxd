cimport cython

from cutline.engine.apply.journal cimport Journal
from cutline.engine.decide.rounds cimport Rounds
from cutline.engine.planning.drift cimport Drift
from cutline.engine.state.state cimport State


@cython.final
cdef class Plans:
    cdef State state
    cdef Journal journal
    cdef Rounds rounds
    cdef readonly Drift drift
    cdef readonly object reviews, validator, queue
    cdef object balancer, search, billing, problem, pending, transience
    cdef readonly bint is_out
    cdef long long births, last_round_at
    cdef readonly double last_price

    cpdef bint play(self, bint quiet, double enough) except -1
    cdef object _trigger(self, bint quiet)
    cdef bint _may_move(self) except -1
    cdef bint _has_choice(self) except -1
