cimport cython

from cutline.engine.apply cimport flow_edits, vertex_edits
from cutline.engine.apply.journal cimport Journal
from cutline.engine.apply.traffic cimport Traffic, id_text
from cutline.engine.state.rules cimport Rules
from cutline.engine.state.state cimport State


@cython.final
cdef class EventHandlers:
    cdef State state
    cdef Journal journal
    cdef Traffic traffic
    cdef Rules rules
    cdef object pending
    cdef readonly dict by_type

    cdef void _link(self, int vertex, str name, str other, double weight)
    cdef void _set_rules(self, int vertex, event, bint is_new)
    cdef void _report(self, int vertex, str part)
    cpdef void withdraw(self, int vertex)
