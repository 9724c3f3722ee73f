from cutline.engine.apply cimport vertex_edits
from cutline.engine.state.flows cimport Flow
from cutline.engine.state.state cimport State

cpdef Flow add_flow(State state, str source, str target)
cpdef void route_flow(State state, Flow flow, str routing, str scope)
cpdef double open_flow(State state, Flow flow) except -1
cpdef void close_flow(State state, Flow flow, double weight_before)
cpdef void drop_flow(State state, Flow flow)
cpdef void scale_flow(State state, Flow flow, double factor)
cdef void _flow_changed(State state, Flow flow, bint is_rerouted)
