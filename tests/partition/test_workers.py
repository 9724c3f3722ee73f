import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pytest

from cutline.model.processes import usable_cores
from cutline.partition.planning import make_plan
from cutline.partition.problem import Effort, PlanRequest
from cutline.partition.solve import solve
from cutline.partition.tuning import TUNING
from cutline.partition.workers import Workers
from tests.support.problems import problem_of
from tests.support.processes import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")

PROBLEM = problem_of(nx.powerlaw_cluster_graph(1500, 3, 0.5, seed=1), 6)


@pytest.fixture
def forks(monkeypatch):
    """The ids of the workers started. Threads that other tests left behind are not counted."""
    pids, fork = [], os.fork

    def counted():
        pids.append(fork())
        return pids[-1]

    monkeypatch.setattr(os, "fork", counted)
    count, idle = threading.active_count, threading.active_count() - 1
    monkeypatch.setattr(threading, "active_count", lambda: max(1, count() - idle))
    return pids


@pytest.fixture
def use_cores(monkeypatch):
    return lambda count: monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(count))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def results(perform, tasks):
    with Workers(perform, usable_cores()) as workers:
        for task in tasks:
            workers.submit(task)
        return [workers.take() for _ in tasks]


def partition():
    return solve(PROBLEM, seed=3, effort=0.2)


def plan(effort=Effort.GLOBAL, work=TUNING.evolution.fork_above):
    problem = replace(PROBLEM, home=solve(PROBLEM, seed=0, effort=0))
    request = PlanRequest(
        problem=problem, price=0.01, effort=effort, max_group=50, seed=3, work=work
    )
    return make_plan(request)


@pytest.mark.parametrize("search", [partition, plan, lambda: plan(Effort.LOCAL)])
def test_any_number_of_cores_gives_the_same_answer(search, use_cores, forks):
    use_cores(1)
    alone = search()
    assert alone
    assert not forks
    for cores in (2, 3, 8):
        use_cores(cores)
        assert search() == alone
        assert 2 <= len(forks) <= cores
        assert not any(Path(f"/proc/{pid}").exists() for pid in forks)
        forks.clear()


def test_a_small_plan_starts_no_worker(use_cores, forks):
    use_cores(8)
    assert plan(work=TUNING.evolution.fork_above / 2)
    assert not forks


def test_a_caller_with_threads_is_not_forked(use_cores, forks):
    use_cores(4)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(partition), pool.submit(partition)
        assert first.result() == second.result()
    assert not forks
    assert partition() == first.result()
    assert forks


def test_results_come_in_the_order_of_their_tasks(use_cores, forks):
    use_cores(3)
    found = results(lambda nap: time.sleep(nap) or (nap, os.getpid()), [0.2, 0.1, 0, 0.05])
    assert [nap for nap, _ in found] == [0.2, 0.1, 0, 0.05]
    assert {pid for _, pid in found} == set(forks)


def test_the_caller_does_the_work_of_a_worker_that_is_killed(use_cores, forks):
    def square(n):
        if n == 3 and os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    caller = os.getpid()
    use_cores(2)
    assert results(square, range(8)) == [n * n for n in range(8)]
    assert len(forks) == 2


def test_the_caller_does_the_work_if_it_may_not_fork(use_cores, forks, monkeypatch):
    def refuse():
        raise BlockingIOError

    use_cores(2)
    monkeypatch.setattr(os, "fork", refuse)
    assert results(abs, [-1, -2, -3]) == [1, 2, 3]


def test_the_error_of_a_task_reaches_the_caller(use_cores, forks):
    use_cores(2)
    with pytest.raises(ZeroDivisionError):
        results(lambda n: 1 / n, [2, 1, 0, 4])
    assert forks
    assert not any(map(is_running, forks))


UNGUARDED = """
import os, networkx, cutline
os.sched_getaffinity = lambda _: range(2)
fork = os.fork
def announced():
    if pid := fork():
        os.write(2, b"%d\\n" % pid)
    return pid
os.fork = announced
print("once")
cutline.partition_graph(networkx.gnm_random_graph(2000, 9000, seed=1), 8, effort=EFFORT)
"""


def start_script(folder, effort):
    (script := folder / "script.py").write_text(UNGUARDED.replace("EFFORT", str(effort)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, script], text=True, **pipes)


def test_a_script_needs_no_main_guard(tmp_path):
    with start_script(tmp_path, 0.2) as script:
        output, pids = script.communicate()
    assert (script.returncode, output, len(pids.split())) == (0, "once\n", 2)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_workers_die_with_their_parent(tmp_path, ending):
    with start_script(tmp_path, 1000) as script:
        pids = [int(script.stderr.readline()) for _ in range(2)]
        assert all(map(is_running, pids))
        script.send_signal(ending)
    wait_for(lambda: not any(map(is_running, pids)), "the workers to end")
