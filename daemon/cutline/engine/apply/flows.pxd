cimport cython

from cutline.engine.apply cimport flow_edits
from cutline.engine.apply.billing cimport Billing
from cutline.engine.apply.traffic cimport Traffic, id_text
from cutline.engine.state.flows cimport Flow, Flows
from cutline.engine.state.state cimport State
from cutline.graph.weights cimport Weights

cdef void _add_amounts(Weights weights, int slot, event, double scale)


@cython.final
cdef class FlowHandlers:
    cdef State state
    cdef Flows flows
    cdef Traffic traffic
    cdef Billing billing

    cpdef bint add(self, event) except -1
    cpdef bint gauge(self, event) except -1
    @cython.locals(flow=Flow)
    cpdef bint remove(self, event) except -1
    cdef Flow _flow_for(self, event, double scale)
    cdef void _route(self, Flow flow, event)
    cdef void _note_activity(self, Flow flow)
    cdef void _learn(self, Flow flow, double weight, double cost)
