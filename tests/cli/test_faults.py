"""Whatever goes wrong, earlier output stays whole and the next run works."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import pixelfit

QUICK = ["--features", "pixels", "--models", "softmax"]


@pytest.fixture
def earlier(trained, tmp_path):
    """An output folder in use. The test must leave it as it was."""

    def contents():
        return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}

    folder = shutil.copytree(trained / "out", tmp_path / "out")
    before = contents()
    yield folder
    assert contents() == before


def start(*arguments, **options):
    line = [sys.executable, "-m", "pixelfit", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nowhere"], "nowhere"),
        (["train", "photos/cat"], "no labels"),
        (["train", "photos", "--features", "sift"], "sift"),
        (["train", "photos", "--threads", "0"], "threads"),
        (["embed", "out/results.json"], "results.json"),
        (["evaluate", "photos", "photos"], "no model"),
    ],
)
def test_bad_input_gets_one_line(command, trained, earlier, arguments, message):
    done = command(*arguments, "-o", earlier, cwd=trained, status=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout


def test_an_unwritable_output_is_found_before_the_data_is_read(command, earlier):
    assert "Cannot write" in command("train", "nowhere", "-o", earlier / "results.json/x", status=2).stderr


def test_predict_will_not_write_over_its_own_model(command, trained, earlier):
    done = command("predict", earlier, trained / "photos", "-o", earlier / "model.safetensors", status=2)
    assert "overwritten" in done.stderr


@pytest.mark.parametrize("room", [1000, 30_000])
def test_a_full_disk_leaves_no_part_of_a_new_run(command, trained, earlier, room):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = command(
        "train", trained / "photos", *QUICK, "--seed", 1, "-o", earlier, status=2, preexec_fn=fill_up
    )
    assert done.stderr.splitlines()[-1].startswith("Error:")
    assert len(list(earlier.iterdir())) == 4


def test_a_kill_while_saving_leaves_the_earlier_model(trained, earlier):
    script = "import os, pixelfit.cli; os.fsync = lambda file: os.kill(os.getpid(), 9); pixelfit.cli.main()"
    line = [sys.executable, "-c", script, "train", trained / "photos", *QUICK, "--seed", "1", "-o", earlier]
    assert subprocess.run(line, capture_output=True).returncode == -signal.SIGKILL


@pytest.mark.parametrize("family", ["knn", "softmax", "net"])
def test_ctrl_c_stops_a_long_search_quietly(tmp_path, earlier, blobs, family):
    X, y = blobs([6000] * 10, width=200, apart=1)
    np.savez(tmp_path / "long.npz", X=X, y=y)
    line = "train", tmp_path / "long.npz", "--models", family, "--folds", 20, "-o", earlier
    # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
    with start(*line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        assert run.stderr.readline().startswith("Training on")
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(0.7)
        run.send_signal(signal.SIGINT)
        assert run.communicate() == ("", "")
    assert run.returncode == 130


def test_a_closed_pipe_ends_predict_quietly(tmp_path, trained):
    np.save(tmp_path / "many.npy", np.zeros((20_000, 24, 24, 3), np.uint8))
    with start("predict", trained / "out", tmp_path / "many.npy") as run:
        assert run.stdout.readline() == "item,label,confidence,unfamiliar,model_label\n"
        run.stdout.close()
        assert run.stderr.read() == ""


def test_a_home_that_cannot_be_written_does_not_stop_training(command, trained, tmp_path):
    (tmp_path / "home").touch()  # nobody, root included, can make a folder inside a file
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "home"), "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator"}
    options = ["--features", "hog", "--models", "softmax", "-o", tmp_path / "out"]
    command("train", trained / "photos", *options, env=environment)
    assert pixelfit.load(tmp_path / "out").predict(trained / "photos/owl/2-0.png").tolist() == ["owl"]
