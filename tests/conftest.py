import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from parttrack_cli.commands.main import main

REAL_DATA = os.environ.get("PARTTRACK_DATA")
# Tests get a cache folder of their own, but pretrained weights stay where they are.
os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "huggingface"))


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """No test downloads, sees the user's data without asking for it, or writes into the checkout."""
    monkeypatch.setenv("PARTTRACK_OFFLINE", "1")
    monkeypatch.setenv("PARTTRACK_DATA", str(tmp_path / "data-root"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def need():
    """need(found, what) skips a test on a user's machine, and fails it where PARTTRACK_NO_SKIP is set."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("PARTTRACK_NO_SKIP") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture
def real(need, monkeypatch):
    """real("miltrack/david", ...) points PARTTRACK_DATA at the real data, and returns that root."""

    def root(*folders):
        for folder in folders:
            need(REAL_DATA and (Path(REAL_DATA) / folder).exists(), f"{folder} in PARTTRACK_DATA")
        monkeypatch.setenv("PARTTRACK_DATA", REAL_DATA)
        return Path(REAL_DATA)

    return root


@pytest.fixture
def cli():
    """cli("run", "--seq", "demo") gives click's result; an exception that escapes fails the test."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
