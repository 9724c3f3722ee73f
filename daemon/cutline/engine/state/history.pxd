cimport cython

cdef dict CAUSE_NUMBERS
cdef int BOUNCE_MEMORY, MOST_BOUNCES


@cython.final
cdef class History:
    cdef public int[::1] cause, came_from, bounces
    cdef public long long[::1] since
    cdef readonly object recent

    cpdef void arrived(self, int vertex, int source, int target, str cause, long long at)
    cpdef double price_factor(self, int vertex, long long at) noexcept
    cdef bint moved_lately(self, int vertex, long long at) noexcept
