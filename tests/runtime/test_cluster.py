"""A real Dask scheduler on 127.0.0.1, which is killed while jobs wait on it."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import choose_compute, run_jobs


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's process, and a client. Its one worker runs in a process of its own."""
    dask, file = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", file]
    lines = [["scheduler", "--port", "0"], ["worker", "--nthreads", "1", "--no-nanny"]]
    processes = [subprocess.Popen([dask, *line, *local], stderr=subprocess.DEVNULL) for line in lines]
    try:
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
            yield processes[0], client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_lost_scheduler_is_one_message_in_python_and_from_a_command(cluster, tmp_path, blobs):
    scheduler, client = cluster
    executor = choose_compute(executor=client).executor
    with pytest.raises(ValueError, match="invalid literal"):  # a job's own error arrives as it is
        list(run_jobs(executor, int, ["1", "one"]))
    results = run_jobs(executor, time.sleep, [0, 600])  # which keeps the worker from the command's jobs
    next(results)

    def clients_with_jobs(dask_scheduler):
        return sum(bool(other.wants_what) for other in dask_scheduler.clients.values())

    X, y = blobs((50, 50))
    np.savez(tmp_path / "data.npz", X=X, y=y)
    line = [sys.executable, "-m", "pixelfit", "train", tmp_path / "data.npz", "-o", tmp_path / "out"]
    line += ["--models", "softmax", "--scheduler", client.scheduler.address]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as command:
        while client.run_on_scheduler(clients_with_jobs) < 2:
            assert command.poll() is None, command.stderr.read()
            time.sleep(0.05)
        scheduler.kill()
        said = command.communicate(timeout=120)[1]
    assert command.returncode == 2
    assert said.splitlines()[-1].startswith("Error: The connection to the Dask scheduler was lost")
    assert "Traceback" not in said
    for stream in (results, run_jobs(executor, abs, [1])):
        with pytest.raises(InputError, match="scheduler was lost"):
            next(stream)
