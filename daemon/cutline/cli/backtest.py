"""`cutline backtest`: from a file and flags to the policies to try, and their comparison."""

import gc
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from cutline.backtest.comparison import compare
from cutline.backtest.mover import Moving
from cutline.backtest.policies import Policy, baselines, plain_policies, usual_sweep, variants
from cutline.backtest.run import Run, Scenario
from cutline.backtest.trace import Trace, stored_trace
from cutline.cli.config import Configuration, describe
from cutline.cli.inputs import RejectionLog, progress_bar, read_trace
from cutline.cli.output import print_json, warn
from cutline.cli.render.backtest import format_comparison, format_heading, summarise
from cutline.cli.replay import warn_of_idle_timers
from cutline.engine import queries
from cutline.engine.machine import Machine
from cutline.formats.chunks import Chunk, in_chunks
from cutline.formats.outputs import check_outputs, open_output
from cutline.formats.reading import Reading
from cutline.formats.text import name_of
from cutline.model.display import counted
from cutline.model.errors import InputError, nearest, quoted
from cutline.model.events import Event, Pause, Resume, VertexAdd
from cutline.model.processes import allowed_cores
from cutline.model.settings import Settings, build_settings

ASSUMED_PENALTY = 10.0
MOST_POLICIES = 500
# Bills under different values of these would not be bills for the same thing.
_NOT_VARIED = (
    *("parts", "objective", "conflicts", "latency", "bandwidth", "marshalling"),
    *("moves", "repartition", "move_timeout", "link_ttl", "max_vertices", "max_links"),
)


class Options(NamedTuple):
    """`given` names the settings that were not left to their defaults."""

    moving: Moving
    sweep: bool
    vary: Mapping[str, Sequence[Any]]
    given: Collection[str]
    jobs: int | None
    report: str | None
    as_json: bool


class _Survey(NamedTuple):
    rejected: int
    seconds: float | None  # from the first timestamp to the last


def run_backtest(
    path: str, reading: Reading, settings: Settings, placement: dict[str, str], options: Options
) -> int:
    """Returns how many events were rejected."""
    check_outputs(path, options.report, "-" if options.as_json else None)
    settings = _under_simulation(settings, options.moving)
    penalty = ASSUMED_PENALTY if settings.move_penalty is None else settings.move_penalty
    _policies(settings, penalty, False, 0.0, options)  # a bad --vary must not wait for the file
    with ExitStack() as stack:
        draw = options.report and stack.enter_context(open_output(options.report))
        with progress_bar(path) as progress:
            chunks = chain(_reports(placement), read_trace(path, reading, progress, placement))
            trace = stack.enter_context(stored_trace(chunks))
        if not (placement or trace.adds_parts or "parts" in options.given):
            settings = _on_parts(settings, trace.reported_parts)
        survey = _survey(trace, settings, path)
        _check_assumptions(trace, survey, settings, options.moving, path)
        has_placement = bool(trace.reported_parts)
        policies = _policies(settings, penalty, has_placement, survey.seconds or 0.0, options)
        scenario = Scenario(trace, penalty, options.moving)
        gc.freeze()  # or a worker's collector would copy every page that it shares with us
        comparison = compare(scenario, policies, options.jobs or allowed_cores(), _watch)
        summary = summarise(comparison, scenario, survey.seconds, survey.rejected)
        if draw:
            from cutline.service.dashboard.page import render_backtest

            titles = {"title": name_of(Path(path).name), "heading": format_heading(summary)}
            histories = [run.history for run in comparison.runs]
            draw(render_backtest(summary | titles | {"runs": histories}))
    if options.as_json:
        print_json(summary)
    else:
        print(format_comparison(summary), file=sys.stderr if options.report == "-" else sys.stdout)
    return survey.rejected


def parse_variations(flags: Iterable[str]) -> dict[str, list[Any]]:
    """The values of each `--vary NAME=A,B`, by setting."""
    known = describe(Settings)
    varied: dict[str, list[Any]] = {}
    for flag in flags:
        given, _, values = flag.partition("=")
        name = given.strip().lower().lstrip("-").replace("-", "_")
        if name not in known:
            raise InputError(f"--vary: unknown setting {quoted(given)}{nearest(name, known)}")
        if name in _NOT_VARIED:
            raise InputError(f"--vary: all policies share {known[name].flag}; run once for each")
        if not values:
            raise InputError(f"--vary: give {quoted(given)} its values, as in half-life=1h,1d,none")
        for text in values.split(","):
            try:
                value = Configuration({name: text}, environment={}).value_of(Settings, name)
            except InputError as error:
                raise InputError(f"--vary: {error}") from None
            varied.setdefault(name, []).append(value)
    return varied


def _under_simulation(settings: Settings, moving: Moving) -> Settings:
    if settings.objective == "max-cut":
        raise InputError("a backtest compares bills for remote traffic, which max-cut seeks")
    if moving.seconds >= settings.move_timeout:
        raise InputError("every move would time out; set --move-timeout above --move-time")
    if settings.moves in ("ack", "manual"):
        return settings
    return replace(settings, moves="ack" if any(moving) else "auto")


def _reports(placement: Mapping[str, str]) -> Iterator[Chunk]:
    """The placement of `--from`. Paused, because one that is half loaded looks unbalanced."""
    if placement:
        reports = (VertexAdd(vertex, part=part) for vertex, part in placement.items())
        events: Iterable[Event] = chain([Pause()], reports, [Resume()])
        yield from (chunk._replace(unit="--from entry") for chunk in in_chunks(enumerate(events)))


def _on_parts(settings: Settings, names: Collection[str]) -> Settings:
    if not names:
        return settings
    parts = sorted(names, key=lambda part: (len(part), part))
    return build_settings(Settings, asdict(settings) | {"parts": parts})


def _survey(trace: Trace, settings: Settings, path: str) -> _Survey:
    """One quick pass that only places. It names the rejected events once for all the runs."""
    machine, rejections = Machine(replace(settings, repartition=False)), RejectionLog(path)
    for chunk in trace.chunks():
        for rejection in machine.apply(chunk.events).rejections:
            rejections.add(chunk.place(rejection.index), rejection.cause)
    rejections.close()
    if not queries.bill(machine).traffic:
        gauges = "; a link_set is a rate, and is billed only as `ts` passes"
        hint = gauges if queries.link_count(machine) else ""
        raise InputError(f"{name_of(path)} has no traffic to bill{hint}")
    if not (trace.adds_parts or settings.part_names):
        raise InputError(f"{name_of(path)} adds no part, so --parts must be at least 1")
    return _Survey(rejections.count, None if machine.time is None else machine.state.clock.elapsed)


def _check_assumptions(
    trace: Trace, survey: _Survey, settings: Settings, moving: Moving, path: str
) -> None:
    if survey.seconds is None:
        if moving.seconds:
            raise InputError(
                f"{name_of(path)} has no timestamps, so --move-time cannot pass;"
                " give the events a `ts`, or the rows a time column"
            )
        warn_of_idle_timers(settings, path)
    if trace.replies:
        advice = "" if moving.seconds else "; moves take no time unless you give --move-time"
        replies = counted(trace.replies, "reply", "replies")
        warn(f"{name_of(path)}: left out {replies} to the recorded daemon's own moves{advice}")
    if settings.move_penalty is None:
        warn(f"taking a move to cost {ASSUMED_PENALTY:g}; give your own cost with --move-penalty")


def _policies(
    settings: Settings, penalty: float, has_placement: bool, seconds: float, options: Options
) -> list[Policy]:
    policies = dict.fromkeys(baselines(settings, has_placement))
    for plain in plain_policies(settings, penalty):
        values = usual_sweep(plain, seconds, options.given) if options.sweep else {}
        tried = islice(variants(plain, values | dict(options.vary)), MOST_POLICIES + 1)
        policies |= dict.fromkeys([plain, *tried])
    if len(policies) > MOST_POLICIES:
        raise InputError(f"--vary makes more than {MOST_POLICIES} policies; give fewer values")
    return list(policies)


def _watch(runs: Iterator[Run], count: int) -> Iterable[Run]:
    if not sys.stderr.isatty():
        return runs
    from rich.console import Console
    from rich.progress import track

    title = f"Replaying {counted(count, 'policy', 'policies')}"
    return track(runs, title, count, console=Console(stderr=True), transient=True)
