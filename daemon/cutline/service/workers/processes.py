"""Starts the daemon's lasting child processes, and ties every child's life to the daemon's."""

import os
import socket
import subprocess
import sys

from cutline.model.processes import die_with_parent
from cutline.model.service_settings import PASSWORD_VARIABLE, STORE_PASSWORD_VARIABLE


def spawn(module: str, *sockets: socket.socket) -> subprocess.Popen[bytes]:
    """Runs the module, which calls `inherited` for its sockets. It is given no password."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for secret in (PASSWORD_VARIABLE, STORE_PASSWORD_VARIABLE, "PGPASSWORD"):
        environment.pop(secret, None)
    descriptors = [each.fileno() for each in sockets]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(os.getpid()), *map(str, descriptors)],
        pass_fds=descriptors,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the daemon
    )


def inherited() -> list[socket.socket]:
    """The first call of a spawned process."""
    parent, *descriptors = map(int, sys.argv[1:])
    die_with_parent(parent)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]
