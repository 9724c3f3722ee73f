cimport cython

from cutline.engine.planning.work_budget cimport WorkBudget
from cutline.engine.state.state cimport State


cpdef double ratio(State state) except? -1


@cython.final
cdef class Drift:
    cdef State state
    cdef readonly object memory
    cdef readonly long long changes_planned
    cdef long long changes_studied, parts_planned
    cdef double turnover, ratio_requested
    cdef tuple before_request
    cdef int back_off, follow_ups
    cdef bint reviewing, was_surcharged

    @cython.locals(baseline=double)
    cpdef double drift(self) except? -1
    cpdef object due(self, bint quiet)
    @cython.locals(baseline=double)
    cdef object _if_affordable(self, str name, object effort)
    cdef bint _is_stale(self) except -1
    cdef double _turnover(self) noexcept
