cimport cython

from cutline.engine.apply.event_columns cimport EventColumns
from cutline.engine.state.state cimport State
from cutline.graph cimport cache

cdef int WINDOW, SMALLEST_GRAPH


@cython.final
cdef class Prefetcher:
    cdef State state
    cdef int[::1] ends, links
    cdef Py_ssize_t sink

    cdef void advance(self, EventColumns batch, Py_ssize_t index)
    @cython.locals(vertex=int, name=str)
    cdef void _fetch_vertices(self, EventColumns batch, Py_ssize_t first, Py_ssize_t count)
    @cython.locals(link=int, u=int, v=int)
    cdef void _fetch_links(self, Py_ssize_t count)
