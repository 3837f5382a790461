"""A one-node Slurm that listens on loopback only."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

DAEMONS = ("munged", "slurmctld", "slurmd")
CLIENTS = (
    "sacct",
    "sacctmgr",
    "sbatch",
    "scancel",
    "scontrol",
    "sinfo",
    "squeue",
    "srun",
    "sshare",
)
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MinJobAge=3600
KillWait=1
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SchedulerParameters=batch_sched_delay=0
# The node claims to be large enough for the rules as they ship.
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=mine Nodes=ALL State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
"""


def is_installed():
    return all(map(shutil.which, (*DAEMONS, *CLIENTS)))


@contextmanager
def running():
    """Yields a folder for the front of PATH, whose clients know this cluster alone."""
    with ExitStack() as stack:
        # Not pytest's folder, since a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        config, clients = _configure(folder), folder / "bin"
        munge = [
            f"--{name}={folder}/munge.{name}" for name in ("pid-file", "log-file", "seed-file")
        ]
        munge += [f"--socket={folder}/munge.sock", f"--key-file={folder}/munge.key"]
        log = stack.enter_context((folder / "log.txt").open("w"))

        def start(command, is_up):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            deadline = time.monotonic() + 120
            while not is_up():
                assert daemon.poll() is None and time.monotonic() < deadline, Path(
                    log.name
                ).read_text()
                time.sleep(0.2)

        def node():
            return subprocess.run([clients / "sinfo", "-ho%T"], capture_output=True).stdout

        start(["munged", "--foreground", "--force", *munge], (folder / "munge.sock").exists)
        start(["slurmctld", "-D", "-f", config], node)
        start(["slurmd", "-D", "-f", config], lambda: node().split() == [b"idle"])
        stack.callback(subprocess.run, [clients / "scancel", "--me"])
        yield clients


def _configure(folder):
    for name in ("bin", "state", "spool"):
        (folder / name).mkdir()
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [server.getsockname()[1] for server in (a, b)]
    host, config = socket.gethostname().partition(".")[0], folder / "slurm.conf"
    config.write_text(CONFIG.format(host=host, ports=ports, user=getpass.getuser(), folder=folder))
    # The job-step plugin drops SLURM_CONF, and a client without it searches DNS for a controller.
    for name in CLIENTS:
        wrapper = folder / "bin" / name
        wrapper.write_text(f'#!/bin/sh\nSLURM_CONF={config} exec {shutil.which(name)} "$@"\n')
        wrapper.chmod(0o755)
    return config
