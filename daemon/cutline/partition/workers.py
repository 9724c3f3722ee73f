"""Runs the tasks of a search on all the cores that this process may use.

A task's result depends on the task alone, and results are taken in the order of their tasks. So a
search finds the same on any number of cores.

The workers are forked, so they share the problem without a copy. Threads would wait for each other
in METIS and between the compiled loops. Where a fork is not safe, or a worker fails, the caller's
process does the work.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Generic, NoReturn, Self, TypeVar

from cutline.model.processes import end_worker, fork_worker

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers(Generic[Task, Result]):
    """A queue of tasks for `perform`. Workers start when tasks wait, and end with the `with`."""

    def __init__(self, perform: Callable[[Task], Result], cores: int) -> None:
        self._perform = perform
        self._cores = cores
        self._pids: dict[Connection, int] = {}
        self._busy: dict[Connection, int] = {}  # with the number of its task
        self._tasks: deque[Task] = deque()  # whose results have yet to be taken
        self._results: dict[int, Result] = {}
        self._taken = self._sent = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def take(self) -> Result:
        """The result of the oldest task."""
        try:
            wanted = min(self._cores, len(self._tasks))
            while wanted > 1 and len(self._pids) < wanted:
                pid, channel = fork_worker(self._serve)
                self._pids[channel] = pid
            while self._pids and self._taken not in self._results:
                self._send()
                self._receive()
        except (OSError, EOFError):
            self._stop()  # if a task raised an error, it will do so again here
        number, task = self._taken, self._tasks.popleft()
        self._taken += 1
        return self._results.pop(number) if number in self._results else self._perform(task)

    def _send(self) -> None:
        self._sent = max(self._sent, self._taken)
        for channel in self._pids:
            if channel not in self._busy and self._sent < self._taken + len(self._tasks):
                channel.send(self._tasks[self._sent - self._taken])
                self._busy[channel] = self._sent
                self._sent += 1

    def _receive(self) -> None:
        for channel in wait(list(self._busy)):
            assert isinstance(channel, Connection)
            self._results[self._busy.pop(channel)] = channel.recv()

    def _serve(self, channel: Connection) -> NoReturn:
        while True:
            channel.send(self._perform(channel.recv()))

    def _stop(self) -> None:
        self._cores = 1
        while self._pids:
            channel, pid = self._pids.popitem()
            end_worker(pid, channel)
