cimport cython

cdef int PACKED_CHARACTERS


@cython.final
cdef class IdTable:
    cdef readonly list names
    cdef int count
    cdef Py_ssize_t mask
    cdef long long[::1] cells

    cpdef int find(self, str name) except -2
    cdef int find_keyed(self, str name, long long key) except -2
    cpdef void enter(self, str name, int slot)
    cpdef void remove(self, str name)
    @cython.locals(key="long long", character=Py_UCS4)
    cdef long long key_of(self, str name) except 0
    cdef str name_of(self, long long key)
    cdef inline Py_ssize_t home_of(self, long long key) noexcept
    cdef int guess(self, long long key) noexcept
    cdef inline Py_ssize_t _cell_of(self, str name, long long key) except -1
    cdef inline void _put(self, long long key, int slot) noexcept
    @cython.locals(old="long long[::1]", index=Py_ssize_t)
    cdef void _grow(self)
