import json
from pathlib import Path

import pytest
from clips import write_clip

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
    entry = json.loads(Path("mine.json").read_text())["dollar"][0]
    Path("mine.json").write_text(json.dumps({"dollar": [entry | {"fingerprint": "other"}]}))
    result = check("--reference", "mine.json", "--require", "miltrack")
    assert result.exit_code == 1
    assert "required, but not compared with the reference: dollar" in result.stderr


def test_a_stand_in_has_a_tolerance_of_its_own():
    def verdict(source, overlap):
        return regression.against_paper(regression.Measured(source, "", "", [overlap]), "david")

    reference = regression.read_reference(None)
    assert not verdict("miltrack/david", 0.6).passed
    assert not verdict("otb/David", 0.1).passed
    assert "not compared" in verdict("mine/david", 0.1).text
    for (name, _), measured in reference.items():
        outcome = regression.against_paper(measured, name)
        assert (outcome.compared, outcome.passed) == (True, True), measured.source


def test_a_new_reference_has_every_source_and_replaces_no_other_file(cli):
    for folder in ("otb/Skater", "fskater"):
        write_clip(Path("root", folder, "img"), count=4, size=(240, 320))
        Path("root", folder, "img/boxes.txt").rename(Path("root", folder, "groundtruth_rect.txt"))
    write = ("check", "--data", "root", "--seq", "fskater", "--write-reference", "new.json")
    Path("new.json").write_text("mine")
    assert cli(*write).exit_code == 2
    assert (cli(*write, "--force").exit_code, cli(*write).exit_code) == (0, 0)
    assert len(json.loads(Path("new.json").read_text())["fskater"]) == 2
    output = cli(*write[:-2], "--reference", "new.json").stdout
    assert "Compared 1 with our reference and 0 with the paper" in output


def test_comparing_nothing_fails(cli):
    result = cli("check")
    assert result.exit_code == 1
    assert "nothing could be compared" in result.stderr


def test_the_reference_has_the_eight_miltrack_sequences():
    assert sum(one.source.startswith("miltrack/") for one in regression.read_reference(None).values()) == 8
