import json
from pathlib import Path

import msgspec
import pytest
from clips import write_clip

from parttrack_cli.paper import regression
from parttrack_cli.trackers.parttrack import learning


@pytest.fixture
def check(cli, real):
    real("miltrack/dollar")
    return lambda *extra: cli("check", "--seq", "dollar", *extra)


def test_it_passes_and_says_what_it_compared(check):
    result = check()
    assert result.exit_code == 0
    assert "identical boxes" in result.stdout
    assert "Compared 1 with our reference and 1 with our floors" in result.stdout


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


def test_each_source_has_a_floor_a_little_under_its_reference():
    def passes(source, overlap):
        return regression.against_floor(regression.Measured(source, "", "", [overlap]))[0]

    assert (passes("miltrack/david", 0.6), passes("otb/David", 0.6)) == (False, True)
    assert passes("mine/david", 0.1) is None
    for measured in regression.read_reference(None).values():
        assert regression.against_floor(measured)[0] is True, measured
        lower = msgspec.structs.replace(measured, overlaps=[measured.overlap - 0.2])
        assert regression.against_floor(lower)[0] is False, measured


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
    assert "Compared 1 with our reference and 0 with our floors" in output


def test_comparing_nothing_fails(cli):
    result = cli("check")
    assert result.exit_code == 1
    assert "nothing could be compared" in result.stderr


def test_the_reference_has_the_eight_miltrack_sequences_and_both_configurations():
    keys = regression.read_reference(None)
    assert len({source for _, source, _ in keys if source.startswith("miltrack/")}) == 8
    assert {name for name, _, tracker in keys if tracker == "parttrack-as-paper"} == {
        "coke",
        "tiger1",
        "tiger2",
    }
