"""The part of `partition` that needs the engine, which a clean METIS file does not wait to import.

The file goes through a machine that only places, so its events mean what they mean to the daemon.
Where the file describes its parts or has rules or flows that speak of them, the machine's own state
is partitioned.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import structs, to_builtins

from cutline.cli.inputs import TraceFile
from cutline.cli.render.listings import format_group_rules
from cutline.cli.whole_graph import WholeGraph
from cutline.engine import queries
from cutline.engine.apply.transactions import distinct_members
from cutline.engine.machine import Machine
from cutline.engine.one_off import repartition
from cutline.engine.replay import Observer, replay
from cutline.formats.reading import Reading
from cutline.model.errors import quoted
from cutline.model.events import (
    ApartAdd,
    ApartRemove,
    Event,
    FlowAdd,
    FlowSet,
    GroupSet,
    Invalid,
    LinkAdd,
    LinkSet,
    PartAdd,
    PartCordon,
    PartDrain,
    PartRemove,
    PartUpdate,
    Pin,
    Transaction,
    VertexAdd,
    VertexRemove,
)
from cutline.model.reports import Status
from cutline.model.settings import Settings
from cutline.model.steps import Step
from cutline.solvers.graphs import LinkColumns

_ABOUT_PARTS = {PartAdd, PartUpdate, PartCordon, PartDrain, PartRemove, GroupSet, FlowAdd, FlowSet}


def split_state(
    graph: WholeGraph, machine: Machine, start: dict[str, str], **limits: Any
) -> dict[str, Any]:
    """The figures are the machine's own, once it has been told the answer."""
    repartition(machine, start, **limits)
    status, assignment = queries.status(machine), queries.assignment(machine)
    return {
        "vertices": len(graph.vertices),
        "links": len(graph.links.weights),
        "flows": status.flows,
        "rejected": graph.rejected,
        "cut": status.cut,
        "total_weight": status.total_weight,
        "cut_ratio": status.cut_ratio,
        "imbalance": status.imbalance,
        "balanced": not (status.unmet.balance or status.unmet.capacity),
        "violations": status.violations,
        "unmet": list(_unmet(machine, status, assignment)),
        "moves": sum(start.get(vertex, part) != part for vertex, part in assignment.items()),
        "parts": {name: {"vertices": part.vertices} for name, part in status.parts.items()},
        "assignment": assignment,
    }


def _unmet(machine: Machine, status: Status, assignment: dict[str, str | None]) -> Iterator[str]:
    rules, state = queries.rules(machine), machine.state
    for name, part in assignment.items():
        if part is None:
            yield f"a part for vertex {quoted(name)}: no open one is allowed"
        elif not state.selectors.allows(state.vertices.slots[name], state.parts.index[part]):
            yield f"allow of vertex {quoted(name)}, which is on part {quoted(part)}"
    yield from (f"pin of vertex {quoted(pin.id)}" for pin in rules.pins if not pin.holds)
    yield from (f"capacity of part {quoted(part)}" for part in status.unmet.capacity)
    yield from (f"apart of {quoted(it.u)} and {quoted(it.v)}" for it in rules.apart if not it.holds)
    for group in rules.groups:
        if not group.holds:
            yield f"the rules of group {quoted(group.id)}: {format_group_rules(to_builtins(group))}"
    bound = Counter(rules.bound.values())
    for name, report in status.parts.items():
        if report.state == "draining" and report.vertices > bound[name]:
            yield f"drain of part {quoted(name)}"


def follow_events(
    path: str, reading: Reading, settings: Settings, parts_given: bool = True
) -> WholeGraph:
    file, rules = TraceFile(path, reading), _Rules()
    batches = file.batches()
    first = next(batches, [])
    if not parts_given and _begins_with_parts(first):
        settings = structs.replace(settings, parts=0)
    machine = file.machine = Machine(structs.replace(settings, repartition=False))
    replay(machine, chain([first], batches), [file, rules], settle=False)
    status = queries.status(machine)
    vertices = list(queries.assignment(machine))
    graph = WholeGraph(vertices, _link_columns(machine, vertices), rejected=status.rejected)
    graph.transactions = rules.transactions
    if rules.speaks_of_parts:
        graph.machine = machine
        return graph
    graph.apart = [(u, v) for u, others in rules.apart.items() for v in others if u < v]
    if rules.has_loads_or_pins:
        reports = list(filter(None, (queries.lookup(machine, vertex) for vertex in vertices)))
        resources = list(dict.fromkeys(chain.from_iterable(x.load for x in reports))) or ["load"]
        graph.loads = [[report.load.get(name, 0.0) for name in resources] for report in reports]
        graph.pins = {report.id: report.pinned for report in reports if report.pinned}
    return graph


def _begins_with_parts(events: Sequence[Event | Invalid]) -> bool:
    kinds = PartAdd | VertexAdd | LinkAdd | LinkSet | Transaction
    telling = (it for it in events if isinstance(it, kinds))
    return isinstance(next(telling, None), PartAdd)


def _link_columns(machine: Machine, vertices: list[str]) -> LinkColumns:
    index = {vertex: number for number, vertex in enumerate(vertices)}
    ends, weights = array("i"), array("d")
    for u, v, weight in queries.links(machine):
        a, b = index[u], index[v]
        ends.extend((a, b) if a < b else (b, a))
        weights.append(weight)
    return LinkColumns(ends, weights)


class _Rules(Observer):
    """What the events have said beyond their links."""

    def __init__(self) -> None:
        self.apart: dict[str, dict[str, None]] = {}
        self.transactions: dict[tuple[str, ...], float] = defaultdict(float)
        self.has_loads_or_pins = False
        self.speaks_of_parts = False

    def observe(self, step: Step) -> None:
        apart = self.apart
        for event in step.events:
            if type(event) is VertexAdd:
                self.has_loads_or_pins |= event.load is not None or event.load_on is not None
                self.speaks_of_parts |= bool(event.allow or event.bound)
            elif type(event) in _ABOUT_PARTS:
                self.speaks_of_parts = True
            elif type(event) is Transaction and event.members:
                self.transactions[tuple(sorted(distinct_members(event)))] += event.weight
            elif type(event) is Pin:
                self.has_loads_or_pins = True
            elif type(event) is ApartAdd:
                apart.setdefault(str(event.u), {})[str(event.v)] = None
                apart.setdefault(str(event.v), {})[str(event.u)] = None
            elif type(event) is ApartRemove:
                apart.get(str(event.u), {}).pop(str(event.v), None)
                apart.get(str(event.v), {}).pop(str(event.u), None)
            elif type(event) is VertexRemove:
                for other in apart.pop(str(event.id), ()):
                    apart.get(other, {}).pop(str(event.id), None)
