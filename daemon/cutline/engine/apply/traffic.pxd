cimport cython

from cutline.engine.apply cimport flow_edits
from cutline.engine.apply.billing cimport Billing
from cutline.engine.apply.event_columns cimport EventColumns
from cutline.engine.apply.retention cimport Retention
from cutline.engine.state.forecast.forecast cimport Forecast
from cutline.engine.state.forecast.holdout cimport Holdout
from cutline.engine.state.state cimport State
from cutline.graph.weights cimport Weights

cdef double HALF_LIVES_PER_EPOCH, NEGLIGIBLE_WEIGHT

cpdef str id_text(name)
@cython.locals(request=double, response=double)
cdef void _set_reading(Weights weights, int half, event, double scale)


@cython.final
cdef class Traffic:
    cdef State state
    cdef readonly Billing billing
    cdef public Retention retention
    cdef double epoch
    cdef dict tombstones
    cdef double half_life, link_ttl

    cpdef void configure(self)
    cdef bint add(self, EventColumns batch, Py_ssize_t index) except -1
    cpdef void add_between(self, int u, int v, double weight, double request, double response)
    @cython.locals(holdout=Holdout)
    cpdef void add_weight(self, int u, int v, double weight, double request, double response)
    cpdef bint gauge(self, event) except -1
    cdef bint remove(self, EventColumns batch, Py_ssize_t index) except -1
    cpdef int vertex(self, str name) except -1
    cpdef bint predates_removal(self, str name) except -1
    cpdef bint is_outdated(self, str u_name, str v_name) except -1
    cdef bint has_expired(self) noexcept
    cpdef void age(self)
    cdef void _expire(self, double elapsed)
    cdef void _learn(self, Forecast forecast, int link, double weight, double cost)
    cdef void _learn_from_gauge(self, Forecast forecast, int link)
    cdef void _rescale(self, double factor)
    cdef double event_scale(self) except? -1
    cdef double _gauge_time(self) noexcept
    cdef int _find(self, str u_name, str v_name) except -2
    cdef void _retain(self, int link)
    cdef void _close(self, int link, double before)
