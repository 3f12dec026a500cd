"""handover.py SCRIPT JOB LOG has the run's workers do a job, or else starts the script itself.

See bothways/pipeline/fork_server.py. It runs for every job, so it imports next to nothing: `socket` and `signal`
take longer to load than Python does to start.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def hand_over(connection: _socket.socket) -> bytes:
    """Returns a byte if a worker has taken the job."""
    workers = os.environ.get("BOTHWAYS_WORKERS")
    if not workers:  # only `bothways run` can set a variable for all jobs
        with open("results/bothways-workers.txt", "rb") as noted:  # noqa: PTH123
            workers = os.fsdecode(noted.read())
    folder = os.getcwd()  # noqa: PTH109
    os.chdir(workers)  # a socket's path may have only a hundred characters
    try:
        connection.connect("socket")
    finally:
        os.chdir(folder)
    request = os.fsencode(
        "\0".join([folder, str(len(sys.argv) - 1), *sys.argv[1:], *map("=".join, os.environ.items())])
    )
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (1, 2))
    connection.sendmsg([len(request).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    connection.sendall(request)
    return connection.recv(1)


_signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Ctrl-C ends it without a traceback
connection = _socket.socket(_socket.AF_UNIX)
try:
    taken = hand_over(connection)
except OSError:
    taken = b""
if taken:
    if status := connection.recv(1):
        os._exit(status[0])
    sys.exit(f"The job {sys.argv[2]} was killed, with its run or for want of memory.")
os.execv(sys.executable, [sys.executable, "-P", *sys.argv[1:]])
