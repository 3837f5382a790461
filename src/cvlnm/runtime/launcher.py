"""Starts the training processes on this machine, through torchrun's launcher."""

import os
import signal
from collections.abc import Callable
from tempfile import TemporaryDirectory

import torch
from torch import distributed as dist
from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher import LaunchConfig, elastic_launch

from cvlnm.errors import CvlnmError


def launch[T](work: Callable[[], T], processes: int, on_gpus: bool) -> T:
    """Do `work` in each of the processes, and return the main process's result."""
    # Processes meet in a file and talk over loopback, so a shared machine gets no open port.
    os.environ.update(
        TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1", GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo"
    )
    with TemporaryDirectory(prefix="cvlnm-processes-") as folder:
        config = LaunchConfig(
            min_nodes=1,
            max_nodes=1,
            nproc_per_node=processes,
            run_id="cvlnm",
            max_restarts=0,
            rdzv_backend="c10d",
            rdzv_endpoint=f"{folder}/rendezvous",
            rdzv_configs={"store_type": "file"},
            local_addr="127.0.0.1",
            logs_specs=DefaultLogsSpecs(folder),
        )
        try:
            return elastic_launch(config, _join)(work, f"{folder}/group", on_gpus)[0]
        except ChildFailedError as error:
            rank, failure = error.get_first_failure()
            cause = failure.signal_name() if failure.exitcode < 0 else "the error above"
            raise CvlnmError(f"Training process {rank} was stopped by {cause}.") from error


def _join[T](work: Callable[[], T], meeting_file: str, on_gpus: bool) -> T:
    # torch sends SIGINT when the launcher dies. An orphan would train on without the run's lock.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if on_gpus:
        torch.cuda.set_device(rank)
    backend = "cpu:gloo,cuda:nccl" if on_gpus else "gloo"
    dist.init_process_group(backend, store=dist.FileStore(meeting_file), rank=rank, world_size=size)
    result = work()
    dist.destroy_process_group()
    return result
