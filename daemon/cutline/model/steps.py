"""The unit of the log: one input to the engine, with all that followed from it."""

from collections.abc import Sequence

from msgspec import Struct

from cutline.model.decisions import Decision
from cutline.model.events import Event, Invalid
from cutline.model.settings import Settings


class Rejection(Struct, frozen=True, gc=False):
    """Why the event at `index` of its message, counted from 0, changed nothing."""

    index: int
    cause: str


class Review(Struct, frozen=True, gc=False):
    """What a plan taught the engine under a move penalty, after `at` events.

    Plans count traffic from the call `since`, at the scale `memory`, and expect `multiple` times as
    much to come. `trust` is the fraction of their gains that they have kept.
    """

    at: int
    trust: float
    since: float
    memory: int
    multiple: float


class Step(Struct, omit_defaults=True):
    """What must be on disk before any of it is shown. `Machine.redo` applies it again.

    `events` holds an `Invalid` in place of each rejected event. A tick or an adopted plan has no
    events; a change of settings has `settings`. `time` is the event time when the step began, and
    `now` is the wall clock that stamped its events. If that clock was found to have been set,
    event time was first moved by `clock_shift`.
    """

    time: float | None = None
    now: float | None = None
    events: Sequence[Event | Invalid] = []
    decisions: list[Decision] = []
    rejections: list[Rejection] = []
    settings: Settings | None = None
    clock_shift: float = 0.0
    reviews: list[Review] = []
