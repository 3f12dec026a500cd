"""A one-node Slurm whose files are all in one folder, in Linux namespaces of its own.

srun listens on every address there is, so the cluster gets a network that has only loopback, where any port is free.
It also gets its own process tree, which the kernel ends with its first process: no daemon or job can outlive pytest.
"""

import getpass
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

import pytest

from support.projects import environment

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
PACKAGE_OF_PROGRAM = {
    "munged": "munge",
    "mariadbd": "mariadb-server",
    "slurmdbd": "slurmdbd",
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
    "sbatch": "slurm-client",
    "ss": "iproute2",
    "unshare": "util-linux",
}
DATABASE_PORT, ACCOUNTING_PORT = 3306, 6819
IS_ROOT = os.getuid() == 0

FIRST_PROCESS = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm resolves no name while 127.0.0.1 is the only address
hostname localhost
mount --bind . /etc/slurm  # Snakemake's plugin drops SLURM_CONF before it calls srun
echo ready
cat  # until pytest's pipe closes; meanwhile the shell reaps orphans
exit
"""

COMMON_SETTINGS = """\
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
SlurmUser={user}
"""
SLURMDBD_SETTINGS = """\
DbdHost=localhost
DbdPort={accounting_port}
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser={user}
"""
SLURM_SETTINGS = """\
ClusterName=private
SlurmctldHost=localhost
SlurmdUser={user}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePort={accounting_port}
AccountingStoragePass={folder}/munge.socket
AccountingStoreFlags=job_comment
# The node claims a size of its own, so that the jobs fit on any machine.
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES
"""


class Cluster:
    def __init__(self, folder, namespaces_pid):
        self.folder, self.namespaces_pid = folder, namespaces_pid
        self.daemons = {}

    def run(self, *command, cwd=None, env=None):
        """As on the cluster's login node."""
        options = {"capture_output": True, "text": True, "timeout": 900, "check": False}
        return subprocess.run(self._inside(command, cwd), env=self._environment(env), **options)

    def python(self, module, *arguments, cwd, env):
        return self.run(sys.executable, "-P", "-m", module, *arguments, cwd=cwd, env=env)

    def start(self, *command, ready):
        """Start a daemon, and wait until the function `ready` says that it serves."""
        name, log = command[0], self.folder / f"{command[0]}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.daemons[name] = subprocess.Popen(self._inside(command), env=self._environment(), **streams)
        deadline = time.monotonic() + 120
        while not ready():
            if self.daemons[name].poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{name} did not start:\n{log.read_text()}", pytrace=False)
            time.sleep(0.5)

    def reap(self):
        for daemon in self.daemons.values():
            daemon.wait(timeout=60)

    def listens_on(self, port):
        return bool(self.run("ss", "-Hltn", f"sport = {port}").stdout)

    def _inside(self, command, cwd=None):
        pid = self.namespaces_pid
        namespaces = ["--net", "--uts", "--mount", f"--pid=/proc/{pid}/ns/pid_for_children"]
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={pid}", *namespaces, *user, f"--wd={cwd or self.folder}", *map(str, command)]

    def _environment(self, env=None):
        """The caller's own Slurm settings are for another cluster."""
        foreign = ("SLURM", "SBATCH", "SRUN", "SACCT", "SNAKEMAKE")
        kept = {name: value for name, value in (env or environment()).items() if not name.startswith(foreign)}
        return kept | {"PATH": PATH, "SLURM_CONF": str(self.folder / "slurm.conf")}


@contextmanager
def private_cluster(folder):
    require_programs()
    with ExitStack() as last, namespaces(folder) as pid:
        cluster = Cluster(folder, pid)
        last.callback(cluster.reap)
        write_settings(folder)
        start_daemons(cluster)
        yield cluster


def require_programs():
    if missing := [package for name, package in PACKAGE_OF_PROGRAM.items() if not shutil.which(name, path=PATH)]:
        pytest.fail(f"The Slurm tests need Linux and: apt-get install {' '.join(missing)}", pytrace=False)
    if not find_spec("snakemake_executor_plugin_slurm"):
        pytest.fail("The Slurm tests need Snakemake's plugin. `make slurm-test` installs it.", pytrace=False)


@contextmanager
def namespaces(folder):
    user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
    command = ["unshare", *user, "--net", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-c", FIRST_PROCESS]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, env={"PATH": PATH}, text=True, **streams) as holder:
        if (answer := holder.stdout.readline()) != "ready\n":
            pytest.fail(f"The Slurm tests need root, or user namespaces: {answer}", pytrace=False)
        yield holder.pid


def write_settings(folder):
    values = {"folder": folder, "user": getpass.getuser()}
    values |= {"database_port": DATABASE_PORT, "accounting_port": ACCOUNTING_PORT}
    (folder / "slurm.conf").write_text((COMMON_SETTINGS + SLURM_SETTINGS).format(**values))
    (folder / "slurmdbd.conf").write_text((COMMON_SETTINGS + SLURMDBD_SETTINGS).format(**values))
    (folder / "munge.key").write_bytes(os.urandom(128))
    for secret in ("slurmdbd.conf", "munge.key"):
        (folder / secret).chmod(0o600)
    for name in ("state", "spool", "database"):
        (folder / name).mkdir()


def start_daemons(cluster):
    folder = cluster.folder
    munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    socket = folder / "munge.socket"
    # Without --force, munged insists that other users can reach its socket.
    cluster.start("munged", "--foreground", "--force", f"--socket={socket}", *munge_files, ready=socket.exists)

    storage = ["--no-defaults", f"--datadir={folder}/database", f"--tmpdir={folder}", "--innodb-log-file-size=8M"]
    storage += ["--user=root"] if IS_ROOT else []
    created = cluster.run("mariadb-install-db", *storage, "--skip-test-db")
    assert created.returncode == 0, created.stdout + created.stderr
    network = ["--bind-address=127.0.0.1", f"--port={DATABASE_PORT}", f"--socket={folder}/database.socket"]
    cluster.start(
        "mariadbd", *storage, *network, "--skip-grant-tables", ready=lambda: cluster.listens_on(DATABASE_PORT)
    )

    cluster.start("slurmdbd", "-D", ready=lambda: cluster.listens_on(ACCOUNTING_PORT))
    cluster.start("slurmctld", "-D", ready=lambda: cluster.run("scontrol", "ping").returncode == 0)
    cluster.start("slurmd", "-D", ready=lambda: cluster.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
