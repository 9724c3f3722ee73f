cimport cython

from cutline.engine.state.groups cimport Group, Spread
from cutline.engine.state.rules cimport Rules
from cutline.engine.state.state cimport State


@cython.final
cdef class ProblemBuilder:
    cdef State state
    cdef Rules rules
    cdef long long at
    cdef readonly int[::1] slots
    cdef int anchors
    cdef object ends, conflicts, weights, sent, members
    cdef list group_rules
    cdef dict values

    @cython.locals(vertex=int)
    cpdef take_every_slot(self)
    @cython.locals(homes="int[::1]", index=int)
    cpdef homes(self)
    @cython.locals(vertex=int, state=State)
    cpdef dict newcomers(self, changed, long long births)
    cdef inline bint _is_placed(self, int vertex) noexcept
    @cython.locals(half=int)
    cdef void _drop_waiting_links(self)
    @cython.locals(vertex=int, queue=list)
    cdef dict _grow(self, seeds, long long room)
    cdef int _number(self, int vertex, dict inside) except -2
    @cython.locals(link=Py_ssize_t, has_bytes=bint)
    cdef void _copy_links(self, int index, dict inside)
    cdef void _copy_conflicts(self, int index, dict inside)
    @cython.locals(spread=Spread)
    cdef void _copy_group(self, Group group, dict inside)
    @cython.locals(vertex=int)
    cdef void _add_rule(self, Group group, Spread spread, bint skew, dict inside)
    cdef _numbered_values(self, Spread spread, frozenset usable)
    cdef dict _allowed(self)
    @cython.locals(home="int[::1]", costs="double[::1]", fixed=bytearray)
    cpdef _problem(self)
    @cython.locals(loads="double[::1]", example=int)
    cdef _loads(self, list examples)
    cdef void _weigh_by_forecast(self, double[::1] weights, double[::1] sent)
