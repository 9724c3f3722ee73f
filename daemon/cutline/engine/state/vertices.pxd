cimport cython

from cutline.graph.ids cimport IdTable
from cutline.graph.sums cimport Sums


@cython.final
cdef class Vertices:
    cdef readonly IdTable slots
    cdef public dict pins
    cdef readonly set bound
    cdef public list ids, hosts, free
    cdef readonly object changed
    cdef readonly long long births
    cdef long long[::1] born
    cdef readonly double[::1] move_cost
    cdef Sums move_cost_sum
    cdef int[::1] is_changed

    cdef bint is_full(self) except -1
    cpdef str id_of(self, int vertex)
    @cython.locals(vertex=int)
    cdef int add(self, str name) except -1
    cdef void remove(self, int vertex)
    @cython.locals(costs="double[::1]")
    cpdef void load(self, saved)
    cpdef bint is_pinned(self, int vertex) except -1
    cpdef bint is_bound(self, int vertex) except -1
    cpdef bint existed_at(self, int vertex, long long births) except -1
    cpdef double move_cost_of(self, int vertex) noexcept
    cpdef double total_move_cost(self) noexcept
    cpdef void set_move_cost(self, int vertex, double cost) noexcept
    cpdef void mark_changed(self, int vertex)
    @cython.locals(vertex=int)
    cpdef take_changed(self)
