cimport cython

from cutline.graph.ids cimport IdTable

cdef int ADDS, REMOVES, WEIGHED, STAMPED
cdef IdTable _KEYS


@cython.final
cdef class EventColumns:
    cdef readonly list events
    cdef list names
    cdef signed char[::1] kinds
    cdef long long[::1] keys
    cdef double[::1] weights, details

    cdef inline bint is_link(self, Py_ssize_t index) noexcept
    cdef inline bint adds(self, Py_ssize_t index) noexcept
    cdef inline bint has_weight(self, Py_ssize_t index) noexcept
    cdef inline time(self, Py_ssize_t index)
    cdef inline double request_bytes(self, Py_ssize_t index) noexcept
    cdef inline double response_bytes(self, Py_ssize_t index) noexcept
    cdef str name(self, Py_ssize_t end)
    cdef int slot(self, Py_ssize_t end, IdTable table) except -2
    cpdef event(self, Py_ssize_t index)
    cdef void reject(self, Py_ssize_t index, str cause)
    @cython.locals(kind=int, request=double, response=double)
    cdef inline void _enter(self, Py_ssize_t index, event)
    cdef inline void _set_detail(self, Py_ssize_t place, double value)
    @cython.locals(text=str)
    cdef inline void _set_end(self, Py_ssize_t end, name)
