"""The source imports only what it declares, by public names, and never in a circle."""

import ast
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SOURCE = Path(find_spec("pixelfit").origin).parent
DISTRIBUTIONS = {"PIL": "pillow", "sklearn": "scikit-learn", "distributed": "dask"}  # where the names differ


def imports_in(node):
    """The dotted names that `node` imports when it runs, at its top or inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


@pytest.fixture(scope="module")
def imports():
    """By module. A package's own file counts as the module `__init__` inside it."""
    return {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): set(
            imports_in(ast.parse(path.read_bytes()))
        )
        for path in SOURCE.rglob("*.py")
    }


def test_every_imported_library_is_declared(imports):
    extras = [
        line for name, lines in PROJECT["optional-dependencies"].items() for line in lines if name != "test"
    ]
    declared = {Requirement(line).name for line in PROJECT["dependencies"] + extras}
    packages = {name.partition(".")[0] for names in imports.values() for name in names}
    packages -= {"pixelfit", *sys.stdlib_module_names}
    assert "llvmlite" in packages
    assert {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in packages} - declared == set()


def test_no_private_name_is_imported(imports):
    names = set().union(*imports.values())
    assert [name for name in names if "._" in name and not name.endswith("__")] == []


def test_no_modules_import_each_other_in_a_circle(imports):
    def modules(names):
        return {module for name in names for module in (name, name.rpartition(".")[0]) if module in imports}

    order = list(
        TopologicalSorter({module: modules(names) for module, names in imports.items()}).static_order()
    )
    assert order.index("pixelfit.features.extractor") < order.index("pixelfit.features.hog")


@pytest.mark.parametrize(("machine", "takes_later"), [("x86_64", False), ("arm64", True)])
def test_an_intel_mac_keeps_to_the_last_numba_with_a_wheel_for_it(machine, takes_later):
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    wanted = [r for r in map(Requirement, PROJECT["dependencies"]) if not r.marker or r.marker.evaluate(mac)]

    def allows(name, version):
        return all(version in requirement.specifier for requirement in wanted if requirement.name == name)

    assert allows("numba", "0.62.1")
    assert allows("llvmlite", "0.45.1")
    assert allows("numba", "0.63.0") == allows("llvmlite", "0.46.0") == takes_later
