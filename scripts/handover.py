"""handover.py SCRIPT JOB LOG has the run's workers do a job, or else starts the script itself.

See bothways/pipeline/fork_server.py. This imports nothing of the library, so that it starts at once.
"""

import json
import os
import signal
import socket
import sys
from contextlib import chdir, suppress

signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
workers = os.environ.get("BOTHWAYS_WORKERS")
if not workers:  # only `bothways run` can set a variable for all jobs
    with suppress(OSError), open("results/bothways-workers.txt", "rb") as noted:  # noqa: PTH123
        workers = os.fsdecode(noted.read())
if workers:
    request = {"arguments": sys.argv[1:], "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    connection, taken = socket.socket(socket.AF_UNIX), b""
    with suppress(OSError), chdir(workers):
        connection.connect("socket")
        socket.send_fds(connection, [b"+"], [1, 2])
        connection.sendall(json.dumps(request).encode() + b"\n")
        taken = connection.recv(1)
    if taken:
        status = connection.recv(1)
        sys.exit(status[0] if status else f"The job {sys.argv[2]} was killed, with its run or for want of memory.")
os.execv(sys.executable, [sys.executable, "-P", *sys.argv[1:]])
