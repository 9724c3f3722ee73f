cimport cython

from cutline.engine.state.flows cimport Flows
from cutline.engine.state.forecast.forecast cimport Forecast
from cutline.engine.state.clock cimport Clock
from cutline.engine.state.conflicts cimport Conflicts
from cutline.engine.state.demands cimport Demands
from cutline.engine.state.dirty cimport Dirty
from cutline.engine.state.groups cimport Groups
from cutline.engine.state.history cimport History
from cutline.engine.state.labels cimport Labels
from cutline.engine.state.layout cimport Layout
from cutline.engine.state.limits cimport Limits
from cutline.engine.state.ranking cimport Ranking
from cutline.engine.state.routes cimport Routes
from cutline.engine.state.selectors cimport Selectors
from cutline.engine.state.target cimport Target
from cutline.engine.state.vertices cimport Vertices
from cutline.graph.links cimport LinkTable
from cutline.graph.parity cimport Parity
from cutline.graph.recency cimport Recency
from cutline.graph.sums cimport Sums
from cutline.graph.weights cimport Weights


@cython.final
cdef class State:
    cdef readonly object settings, parts
    cdef readonly Clock clock
    cdef readonly Vertices vertices
    cdef readonly History history
    cdef readonly Demands demands
    cdef readonly Routes routes
    cdef readonly Labels labels
    cdef readonly Selectors selectors
    cdef readonly Groups groups
    cdef readonly Limits limits
    cdef Ranking ranking
    cdef readonly LinkTable links
    cdef readonly Conflicts conflicts
    cdef readonly Weights weights, gauges
    cdef readonly Flows flows
    cdef readonly Parity link_parity
    cdef public Recency link_recency, link_queue, vertex_recency
    cdef public Target target, draft
    cdef readonly Layout actual, intended
    cdef Sums total
    cdef readonly int capacity
    cdef readonly bint maximises, prices_routes, links_conflict, holds_room, shadows, vertices_expire
    cdef readonly double most_move_cost
    cdef public bint paused
    cdef readonly Dirty dirty
    cdef public Forecast forecast
    cdef public list holdouts

    cpdef Ranking ranked(self)
    cpdef list without_part(self)
    @cython.locals(vertex=int)
    cpdef list disallowed(self, Layout layout)
    cpdef void note_whereabouts(self, int vertex)
    cpdef double objective(self, Layout layout) except? -1
    cpdef double planned_weight(self, int link) except -1
    cpdef double planned_flow_weight(self, int slot) except -1
    cpdef double total_weight(self) noexcept
    cpdef double price_factor(self, int vertex, long long at) noexcept
    cpdef int add_vertex(self, str name) except -1
    cpdef void note_activity(self, int vertex)
    cpdef void assign(self, int vertex, int part)
    cdef void count_member(self, int vertex, int sign)
    cdef int open_link(self, int u, int v) except -1
    cdef void close_link(self, int link, double weight_before)
    cpdef void drop_link(self, int link)
    cdef void count_link(self, int link, int sign)
    cpdef void classify_link(self, int link)
    cdef bint set_conflict(self, int u, int v, int cause, bint holds) except -1
    cdef void drop_conflict(self, int conflict)
    cdef void _conflict_changed(self, int conflict, int u, int v)
    cpdef void fill_layout(self, Layout layout, int[::1] parts)
