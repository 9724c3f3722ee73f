"""A second process reads a large file. The same bytes on standard input are read by the first."""

import gzip
import json
import os
import pickle
import random
import signal
import sys

import pytest

from cutline.cli import read_ahead
from cutline.engine.apply.packed_events import PackedEvents
from cutline.formats.reading import Reading
from cutline.model.errors import CutlineError
from cutline.model.events import Invalid, LinkAdd, LinkRemove, VertexRemove
from tests.support.processes import cutline

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")

NAMES = [
    *range(50),
    *(f"v{i}" for i in range(50)),
    *(f"pod/é-{i:08}" for i in range(50)),
    "\0",
    "v1 ",
]


def mixed_lines(count):
    rng = random.Random(0)
    for n in range(count):
        u, v = rng.choices(NAMES, k=2)
        kinds = {
            70: {"op": "link_add", "u": u, "v": v},
            10: {"op": "link_add", "u": u, "v": v, "weight": 0.3, "response_bytes": n, "ts": n},
            8: {"op": "link_remove", "u": u, "v": v, "weight": rng.choice([None, 0, 0.5])},
            4: {"op": "link_remove", "u": u, "v": v, "ts": "1970-01-01T01:00:00Z"},
            3: {"op": "link_set", "u": u, "v": v, "weight": 2},
            1: {"op": "vertex_remove", "id": u},
            0.02: {"op": "link_add", "u": u, "v": v, "ts": "yesterday"},
            0.01: {"op": "link_add", "u": u},
            0.03: {"op": "link_add", "u": u, "v": v, "colour": "red"},
        }
        yield json.dumps(rng.choices(list(kinds.values()), list(kinds))[0]) + "\n"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "trace.jsonl"
    path.write_text("".join(mixed_lines(25_000)))
    assert path.stat().st_size > read_ahead.SMALLEST_FILE
    return path


@pytest.fixture
def readers(monkeypatch):
    """The ids of the processes started, whatever cores and threads there are."""
    pids, fork = [], read_ahead.fork_worker

    def counted(serve):
        pid, channel = fork(serve)
        pids.append(pid)
        return pid, channel

    monkeypatch.setattr(read_ahead, "fork_worker", counted)
    monkeypatch.setattr(read_ahead, "usable_cores", lambda: 2)
    return pids


@pytest.mark.parametrize(
    "flags", [[], ["--max-links=5000", "--link-ttl=9000", "--vertex-ttl=300", "--half-life=500"]]
)
def test_the_decisions_and_the_warnings_are_the_same(trace, flags):
    flags = ["--parts=4", "--no-repartition", "--decisions=-", *flags]
    ahead = cutline("replay", trace, *flags)
    inline = cutline("replay", "-", *flags, stdin=trace.read_text())
    assert (ahead.returncode, ahead.stdout) == (inline.returncode, inline.stdout)
    warnings = ahead.stderr.replace(str(trace), "standard input").splitlines()
    assert sorted(warnings) == sorted(inline.stderr.splitlines())  # a pipe's blocks end elsewhere
    assert ahead.stdout.count('"place"') > len(NAMES)
    assert all(text in ahead.stderr for text in ("'yesterday'", "colour", "look alike", ", line "))


def test_packed_events_read_like_the_list_after_a_transfer():
    events = [
        LinkAdd("a", "a long name", 2.0, 3.0, 4.0, ts=5.0),
        LinkRemove("12345678", "é"),
        LinkRemove("a", "\0", 0.0, ts=0.0),
        VertexRemove("a"),
        LinkAdd("a", "b", ts="no time"),
        Invalid("why"),
    ]
    packed = pickle.loads(pickle.dumps(PackedEvents(events)))
    assert list(packed) == events
    assert (packed[-2], packed[1:3], packed[6:]) == (events[-2], events[1:3], [])


def test_damage_is_reported_after_the_events_before_it(trace, tmp_path, readers):
    path = tmp_path / "cut.jsonl.gz"
    path.write_bytes(gzip.compress(trace.read_bytes(), compresslevel=0)[:-20_000])
    count, positions = 0, []
    with read_ahead.reading_ahead(str(path), Reading()) as read:
        chunks = read(lambda done, size: positions.append(done / size), pytest.fail)
        with pytest.raises(CutlineError, match=r"cut\.jsonl\.gz: the gzip data is cut short"):
            while True:
                count += len(next(chunks).events)
    assert len(readers) == 1
    assert count > 24_000
    assert positions == sorted(positions) and positions[-1] > 0.9


def test_a_killed_reader_is_an_error_and_not_the_end_of_the_file(trace, readers):
    with read_ahead.reading_ahead(str(trace), Reading()) as read:
        os.kill(readers[0], signal.SIGKILL)
        with pytest.raises(CutlineError, match="the process that was reading it was killed"):
            list(read(None, pytest.fail))


def test_the_reader_ends_with_a_replay_that_stops_early(trace, readers):
    with read_ahead.reading_ahead(str(trace), Reading()) as read:
        next(read(None, pytest.fail))
    with pytest.raises(ProcessLookupError):
        os.kill(readers[0], 0)
