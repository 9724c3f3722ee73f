cimport cython

from cutline.engine.state.groups cimport Group
from cutline.engine.state.state cimport State

cpdef void remove_vertex(State state, int vertex)
cpdef void set_load(State state, int vertex, dict load, dict load_on)
cpdef bint set_allow(State state, int vertex, tuple terms) except -1
cpdef void set_bound(State state, int vertex, bint bound)
@cython.locals(before=Group)
cpdef void set_group(State state, int vertex, str name)
cpdef void set_group_rules(State state, str name, rules)
cpdef void group_changed(State state, Group group)
cdef void _rules_changed(State state, int vertex)
