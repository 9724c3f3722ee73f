cimport cython

from cutline.engine.apply.billing cimport Billing
from cutline.engine.apply.event_columns cimport EventColumns
from cutline.engine.apply.events cimport EventHandlers
from cutline.engine.apply.journal cimport Journal
from cutline.engine.apply.prefetch cimport Prefetcher
from cutline.engine.decide.placement cimport Placer
from cutline.engine.decide.reconciler cimport Reconciler
from cutline.engine.state.state cimport State
from cutline.engine.apply.traffic cimport Traffic
from cutline.engine.apply.transactions cimport Transactions

cdef frozenset JOB_EVENTS


cdef class Machine:
    cdef readonly State state
    cdef readonly Billing billing
    cdef readonly Traffic traffic
    cdef readonly Journal journal
    cdef Transactions transactions
    cdef Prefetcher prefetcher
    cdef Placer placer
    cdef EventHandlers handlers
    cdef Reconciler reconciler
    cdef readonly object planner, rate_limit, pending, rules, decisions, jobs
    cdef readonly object chooser, repairs, plans, pursuit
    cdef public object stride
    cdef double alarm
    cdef long long next_review, max_vertices, max_links
    cdef readonly long long stray_replies
    cdef bint is_quiet

    @cython.locals(batch=EventColumns)
    cpdef apply(self, events, now=*)
    @cython.locals(counted=bint)
    cdef void _observe(self, EventColumns batch, Py_ssize_t index, now)
    cdef bint _observe_other(self, event, now) except -1
    cdef inline bint _is_near_a_limit(self) except -1
    cdef inline void _read_clock(self, ts, now)
    cdef inline void _react(self)
    cdef inline void _reconcile(self)
