cimport cython

from cutline.engine.state.layout cimport Layout
from cutline.engine.state.state cimport State
from cutline.graph.sums cimport Sums

cdef double CHECKPOINT_SECONDS
cdef int TRAFFIC, REMOTE, SHADOW_REMOTE, MOVES, SHADOW_MOVES, RATES, TOTALS
cdef int TRANSACTIONS, DISTRIBUTED, SHADOW_DISTRIBUTED


@cython.final
cdef class Billing:
    cdef State state
    cdef readonly double[::1] totals
    cdef readonly double until
    cdef double next_checkpoint
    cdef object checkpoints
    cdef list unbilled
    cdef tuple unbilled_transaction
    cdef Sums rates
    cdef public double[::1] link_rates
    cdef long long routes_version

    cdef void call(self, int u, int v, double weight, double request, double response)
    cdef void transaction(self, list members, double weight)
    cdef double flow_call(self, int slot, double weight, double request, double response) except? -1
    cpdef void flush(self)
    cdef void _bill_waiting(self)
    cpdef void move(self, int vertex)
    cpdef void shadow_move(self, int vertex)
    @cython.locals(half=int)
    cpdef void relocate(self, int vertex)
    cpdef void accrue(self, double elapsed)
    cdef double cost(
        self, Layout layout, int u, int v, double weight, double request, double response
    ) except? -1
    cdef double rate(self, Layout layout, Py_ssize_t link) except? -1
    cdef void _bill(self, int u, int v, double weight, double request, double response)
    cdef void _bill_transaction(self, list members, double weight)
    @cython.locals(first=int, member=int, dearest=double, is_distributed=bint)
    cdef void _charge_members(
        self, Layout layout, list members, double weight, int remote, int distributed
    )
    cdef void _accrue_flows(self, double seconds)
    cdef inline void _charge(self, double traffic, double remote, double shadow_remote) noexcept
    cdef void _checkpoint(self)
    @cython.locals(link=int)
    cdef void _update_rates(self)
    cdef void _update_link(self, Py_ssize_t link)
    cdef void _set_rate(self, Py_ssize_t link, int kind, double rate)
