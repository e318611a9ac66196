import importlib
import sys

import pytest

FILES = {
    "__init__.py": "",
    "constants.py": "OFFSET = 1\n",
    "steps.py": """
from numba.extending import register_jitable
from toy.constants import OFFSET

@register_jitable
def step(x):
    return 10 * x + OFFSET
""",
    "kernels.py": """
from pixelfit.runtime.jit import kernel
from toy import steps

@kernel()
def run(x):
    return steps.step(x)
""",
    "unrelated.py": "",
}


def forget_toy():
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "toy"
    forget_toy()


def run_afresh():
    """The kernel's answer for 2, and whether it came from the disk, as in a new process."""
    forget_toy()
    importlib.reload(importlib.import_module("pixelfit.runtime.jit"))
    run = importlib.import_module("toy.kernels").run
    return run(2), bool(run.stats.cache_hits)


def test_a_kernel_is_compiled_again_when_a_file_that_it_inlines_changes_and_only_then(toy):
    assert run_afresh() == (21, False)
    (toy / "unrelated.py").write_text("CHANGED = True\n")
    assert run_afresh() == (21, True)
    (toy / "steps.py").write_text(FILES["steps.py"].replace("10", "30"))
    assert run_afresh() == (61, False)
    (toy / "constants.py").write_text("OFFSET = 5\n")
    assert run_afresh() == (65, False)
