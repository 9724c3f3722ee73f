cimport cython

from cutline.engine.apply.journal cimport Journal
from cutline.engine.state.rate_limit cimport RateLimit
from cutline.engine.state.rules cimport Rules
from cutline.engine.state.state cimport State


@cython.final
cdef class Dispatcher:
    cdef State state
    cdef Journal journal
    cdef RateLimit rate_limit
    cdef readonly Rules rules
    cdef object pending
    cdef dict parked
    cdef long long edits_seen
    cdef tuple stalled_at

    cdef double next_timeout(self) except? -1
    cdef void time_out(self)
    cdef void dispatch(self)
    cdef bint _is_stalled(self) except -1
    cdef bint _has_slot(self) except -1
    cdef void _start_what_can(self)
    cdef void _wake(self, site)
    cdef bint _is_busy(self, site) except -1
    cdef _start_or_park(self, int vertex)
    cdef _obstacle(self, int vertex)
    cdef void _start(self, int vertex, int target, number)
