"""Windows without the Visual C++ runtime, simulated by the errors that its imports raise."""

import pytest

from pixelfit import cli


def llvmlite_0_44():
    error = OSError("Could not find/load shared object file")
    error.__cause__ = FileNotFoundError(r"Could not find module 'C:\llvmlite\binding\llvmlite.dll'")
    return error


def run_and_raise(error, monkeypatch):
    def app(**_):
        raise error

    monkeypatch.setattr(cli, "app", app)
    cli.main()


@pytest.mark.parametrize(
    "error",
    [
        ImportError("DLL load failed while importing onnxruntime_pybind11_state: The module was not found."),
        ImportError("DLL load failed while importing _typeconv: Das Modul wurde nicht gefunden."),
        OSError("Could not find/load shared object file 'llvmlite.dll' from resource location"),
        llvmlite_0_44(),
    ],
)
def test_a_missing_runtime_gets_one_line(error, monkeypatch, capsys):
    with pytest.raises(SystemExit) as stop:
        run_and_raise(error, monkeypatch)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2
    assert "Install the Microsoft Visual C++ Redistributable" in line


def test_another_failed_import_is_not_blamed_on_it(monkeypatch):
    with pytest.raises(ImportError):
        run_and_raise(ImportError("cannot import name 'x'"), monkeypatch)
