"""Windows is simulated: it refuses to move or delete an open file, and calls a denied folder writable."""

import errno
import os

import pytest

from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import check_writable, replacing_together, write_together

EARLIER = {"a": b"old a", "b": b"old b", "stale": b"old stale", "mine": b"the user's"}
NEW = {"a": b"new a", "added": b"new", "b": b"new b"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    write_together(tmp_path / "out", EARLIER)
    return tmp_path / "out"


def test_files_are_replaced_added_and_removed(folder):
    write_together(folder, NEW, remove=["stale", "absent", "a"])
    assert contents(folder) == NEW | {"mine": b"the user's"}


@pytest.mark.parametrize("held", ["a", "b", "stale"])
def test_a_file_that_is_open_elsewhere_changes_nothing(folder, held, monkeypatch):
    def refusing(act):
        def refuse(*paths):
            if folder / held in map(type(folder), paths):
                raise PermissionError(errno.EACCES, "Used by another process", paths[0], None, paths[-1])
            act(*paths)

        return refuse

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    with pytest.raises(PermissionError) as raised:
        write_together(folder, NEW, remove=["stale"])
    assert (raised.value.filename2 or raised.value.filename) == folder / held
    assert contents(folder) == EARLIER


@pytest.mark.parametrize("failing", range(6))
def test_ctrl_c_at_any_move_changes_nothing_and_no_move_mixes_two_runs(folder, failing, monkeypatch):
    moves, replace = iter(range(99)), os.replace

    def move(source, target):
        if next(moves) == failing:
            raise KeyboardInterrupt
        replace(source, target)
        assert len({text[:3] for name, text in contents(folder).items() if name in (*NEW, "stale")}) <= 1

    monkeypatch.setattr(os, "replace", move)
    with pytest.raises(KeyboardInterrupt):
        write_together(folder, NEW, remove=["stale"])
    assert contents(folder) == EARLIER


def test_a_failure_among_the_drafts_changes_nothing(folder):
    def write():
        with replacing_together(folder, ["stale"]) as draft_of:
            draft_of("a").write_bytes(b"new a")
            draft_of("b")
            raise OSError(errno.ENOSPC, "No space left")

    with pytest.raises(OSError, match="No space left") as raised:
        write()
    assert raised.value.filename == folder / "b"
    assert contents(folder) == EARLIER


def test_a_folder_is_neither_replaced_nor_removed(folder):
    (folder / "added").mkdir()
    with pytest.raises(IsADirectoryError):
        write_together(folder, NEW)
    write_together(folder, {}, remove=["added"])
    (folder / "added").rmdir()
    assert contents(folder) == EARLIER


def test_a_denied_folder_is_tried_once(folder, monkeypatch):
    tries = []

    def deny(path, *_, **__):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as windows:
        windows.setattr(os, "open", deny)
        with pytest.raises(InputError, match=r"Cannot write to .*new: Permission denied"):
            check_writable(folder / "new")
    check_writable(folder / "new")
    assert contents(folder) == EARLIER
