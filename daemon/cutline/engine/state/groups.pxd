cimport cython

from cutline.engine.state.labels cimport Label, Labels
from cutline.engine.state.selectors cimport Selectors


@cython.final
cdef class Spread:
    cdef readonly Label label
    cdef readonly int position, max_per, max_skew


@cython.final
cdef class Group:
    cdef readonly str name
    cdef readonly object rules
    cdef readonly list spreads, ruled, flows
    cdef readonly int max_moving
    cdef readonly set members, moving
    cdef dict selectors
    cdef readonly frozenset scope


@cython.final
cdef class Groups:
    cdef Labels labels
    cdef Selectors selectors
    cdef readonly dict by_name, of

    cpdef Group group_of(self, int vertex)
    cpdef Group named(self, str name)
    @cython.locals(spread=Spread)
    cpdef void set_rules(self, Group group, rules)
    cpdef void join(self, int vertex, Group group)
    @cython.locals(group=Group)
    cpdef void leave(self, int vertex)
    @cython.locals(group=Group)
    cpdef void note_flight(self, int vertex, bint is_in_flight)
    @cython.locals(spread=Spread)
    cpdef bint drop_if_unused(self, Group group) except -1
    @cython.locals(group=Group, before=int)
    cpdef void count_selector(self, int vertex, int sign)
    cpdef frozenset usable_values(self, Group group, Spread spread)
