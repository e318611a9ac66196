"""A real Dask scheduler and two worker processes, on this machine."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import pixelfit


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, dask = tmp_path_factory.mktemp("dask"), Path(sys.executable).with_name("dask")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", folder / "scheduler.json"]
    with ExitStack() as running:

        def start(*arguments):
            process = running.enter_context(
                subprocess.Popen([dask, *arguments, *local], cwd=folder, stderr=subprocess.DEVNULL)
            )
            running.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = {name: start("worker", "--nthreads", "1", "--no-nanny", "--name", name) for name in "ab"}
        client = running.enter_context(Client(scheduler_file=folder / "scheduler.json", set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_the_commands_give_the_local_answers(cluster, command, tmp_path, write_photos):
    client, _ = cluster
    write_photos(tmp_path / "photos", count=20)
    remote = ["--scheduler", client.scheduler.address]
    command("train", "photos", "--features", "pixels,hog", "-o", "out", *remote, cwd=tmp_path)
    assert min(tasks_done(client).values()) > 0
    local = pixelfit.train(tmp_path / "photos", features="pixels,hog", progress=False)
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["candidates"] == json.loads(json.dumps(local.to_dict()["candidates"]))
    lines = command("predict", "out", "photos", *remote, cwd=tmp_path).stdout.splitlines()[1:]
    expected = local.model.classify(tmp_path / "photos")
    assert [line.split(",")[1] for line in lines] == expected.labels.tolist()
    assert [float(line.split(",")[2]) for line in lines] == expected.confidence.round(6).tolist()


def test_neighbour_queries_against_a_mapped_file_are_spread(cluster, tmp_path, blobs):
    client, _ = cluster
    X, y = blobs((2000, 2000), width=32, apart=1)
    np.save(tmp_path / "X.npy", X)
    knn = pixelfit.KNNClassifier().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    before = sum(tasks_done(client).values())
    with pixelfit.use_executor(client):
        remote = knn.kneighbors(X + 0.1)
    assert sum(tasks_done(client).values()) > before + 1
    np.testing.assert_array_equal(remote, knn.kneighbors(X + 0.1))


def test_a_run_outlives_a_worker(cluster, blobs):
    client, workers = cluster
    data = blobs((700, 700, 700), width=60, apart=1.5)
    with ThreadPoolExecutor(1) as background:
        run = background.submit(pixelfit.train, data, executor=client, progress=False)
        busy = []
        while not busy:
            assert not run.done()
            time.sleep(0.01)
            busy = [address for address, tasks in client.processing().items() if tasks]
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        remote = run.result(timeout=300)
    assert remote.to_dict() == pixelfit.train(data, progress=False).to_dict()


def test_an_unreachable_scheduler_is_named(command, tmp_path, write_photos):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = command(
            "train", write_photos(tmp_path), "-o", tmp_path / "out", "--scheduler", address, status=2
        )
    assert f"No Dask scheduler answers at {address}" in done.stderr
