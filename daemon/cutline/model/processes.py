"""Forked children, which share this process's memory without a copy and cannot outlive it."""

import ctypes
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

_PR_SET_PDEATHSIG = 1


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def usable_cores() -> int:
    """1 where a fork is not safe: another thread may hold a lock that the child would wait for."""
    return allowed_cores() if sys.platform == "linux" and threading.active_count() == 1 else 1


def fork(serve: Callable[[Connection], None]) -> tuple[int, Connection]:
    """Runs `serve` in a child that cannot outlive this process. Gives its id and the channel."""
    parent = os.getpid()
    ours, theirs = Pipe()
    with theirs, warnings.catch_warnings():
        # Python warns of any other thread. The callers' hold no lock that a child needs.
        warnings.simplefilter("ignore", DeprecationWarning)
        if (pid := os.fork()) == 0:
            try:
                gc.freeze()  # collecting the parent's objects would close its files, and copy pages
                die_with_parent(parent)
                serve(theirs)
            finally:
                os._exit(0)
    return pid, ours


def fork_worker(serve: Callable[[Connection], None]) -> tuple[int, Connection]:
    """`fork`, with every signal blocked in the child: Ctrl-C and our handlers are not for it."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        return fork(serve)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def end_worker(pid: int, channel: Connection) -> None:
    with channel, suppress(OSError):  # the caller may reap children itself
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def die_with_parent(parent: int) -> None:
    """Asks Linux for SIGKILL when the parent dies. Elsewhere a closed channel ends the child."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
