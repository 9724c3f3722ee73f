"""On a large graph what events will touch is fetched ahead of time. That must change nothing."""

import random

from cutline.engine import queries
from cutline.engine.machine import Machine
from cutline.model.events import LinkAdd, LinkRemove, VertexRemove
from cutline.model.settings import Settings


def test_the_links_equal_a_recount_though_slots_are_reused_within_a_batch():
    rng, expected = random.Random(0), {}
    names = [*range(200), *(f"v{i}" for i in range(200)), *(f"a long name {i}" for i in range(200))]
    events = [LinkAdd(*rng.sample(names, 2)) for _ in range(90_000)]
    for _ in range(3000):
        u, v = rng.sample(names[::40], 2)
        events += rng.choices([LinkAdd(u, v), LinkRemove(u, v), VertexRemove(u)], [60, 20, 1])
    for event in events:
        if isinstance(event, VertexRemove):
            for other in names:
                expected.pop(frozenset((str(event.id), str(other))), None)
        elif isinstance(event, LinkRemove):
            expected.pop(frozenset((str(event.u), str(event.v))), None)
        else:
            pair = frozenset((str(event.u), str(event.v)))
            expected[pair] = expected.get(pair, 0) + 1
    machine = Machine(Settings(repartition=False))
    machine.apply(events)
    assert len(expected) > 60_000
    assert {frozenset((u, v)): weight for u, v, weight in queries.links(machine)} == expected
