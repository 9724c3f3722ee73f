cimport cython

from cutline.partition.flows.gains cimport FlowGains
from cutline.partition.gains cimport PartitionedGraph
from cutline.graph.heap cimport Heap


@cython.final
cdef class MoveOrder:
    cdef PartitionedGraph graph
    cdef FlowGains flows
    cdef Heap sources
    cdef list exits
    cdef int[::1] target, position, trail, origin
    cdef double[::1] prices, gains, bonus
    cdef Py_ssize_t most, real, total, length
    cdef bint stepwise

    @cython.locals(v=Py_ssize_t, leaving="int[::1]")
    cdef list_moves(self)

    @cython.locals(smallest=Py_ssize_t, in_round=Py_ssize_t, fills_rounds=bint)
    cpdef list plan(self, Py_ssize_t allowance, object aim)
    @cython.locals(count=Py_ssize_t)
    cdef Py_ssize_t real_moves(self, Py_ssize_t first) noexcept
    @cython.locals(first=Py_ssize_t, end=Py_ssize_t)
    cdef list groups(self, list ends)
    cdef bint step(self, Py_ssize_t longest) except -1
    cdef bint is_valid_after(self, int at) noexcept
    cdef int forced_by(self, int at) except -2
    @cython.locals(exits=Heap)
    cdef int best_exit(self, int p) except -2
    @cython.locals(exits=Heap, links=int)
    cdef advance(self, int v)
    @cython.locals(gain=double)
    cdef double expected_gain(self, int v) noexcept
    cdef double gain(self, int v) noexcept
    cdef void move(self, int v, int target) noexcept
    cdef rank_peers(self, int v, int source, int target)
    cdef undo(self, int length)
    cdef rank(self, int v)
    @cython.locals(exits=Heap, was_first=bint)
    cdef enqueue(self, int v, double key)
    @cython.locals(exits=Heap)
    cdef rank_source(self, int p)
