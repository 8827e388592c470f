import json
from pathlib import Path

import pytest

from parttrack_cli.evaluation.paper import regression
from parttrack_cli.trackers.paper import learning


@pytest.fixture
def check(cli, real):
    real("miltrack/dollar")
    return lambda *extra: cli("check", "--seq", "dollar", *extra)


def test_it_passes_and_says_what_it_compared(check):
    result = check()
    assert result.exit_code == 0
    assert "identical boxes" in result.stdout
    assert "Compared 1 with our reference and 1 with the paper" in result.stdout


def test_a_damaged_learner_fails(check, monkeypatch):
    step = learning.pegasos_step
    monkeypatch.setattr(learning, "pegasos_step", lambda w, gradient, *rest: step(w, -gradient, *rest))
    result = check()
    assert result.exit_code == 1
    assert result.stdout.count("REGRESSION") == 2
    assert "regression on dollar" in result.stderr


def test_other_pixels_are_not_compared_with_the_reference_and_fail_if_required(check):
    assert check("--write-reference", "mine.json").exit_code == 0
    entry = json.loads(Path("mine.json").read_text())["dollar"]
    Path("mine.json").write_text(json.dumps({"dollar": entry | {"fingerprint": "other"}}))
    result = check("--reference", "mine.json", "--require", "miltrack")
    assert result.exit_code == 1
    assert "required, but not compared with the reference: dollar" in result.stderr


def test_comparing_nothing_fails(cli):
    result = cli("check")
    assert result.exit_code == 1
    assert "nothing could be compared" in result.stderr


def test_the_reference_has_the_eight_miltrack_sequences():
    assert sum(one.source.startswith("miltrack/") for one in regression.read_reference(None).values()) == 8
