"""Real benchmarks' files get the figures that the official code gives them, as a user would ask for them."""

import json
import shutil

import pytest


@pytest.fixture
def golden(real):
    return lambda path: real(f"golden/{path}") / "golden" / path


@pytest.fixture
def score(cli, golden):
    def call(results, truth, *extra):
        result = cli("score", golden(results), "--truth", golden(truth), "--json", "--no-store", *extra)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return call


def figures(row, *keys):
    return [row[key] for key in keys]


@pytest.mark.parametrize(
    ("tracker", "extra", "expected"),
    [
        ("DiMP50", (), [0.570818, 0.569017, 0.651831]),
        ("ATOM", ("--rules", "lasot"), [0.514338, 0.505433, 0.576806]),
    ],
)
def test_lasot_as_its_matlab_toolkit(score, tracker, extra, expected):
    row = score(f"lasot/results/{tracker}", "lasot/annos", *extra)
    assert figures(row, "auc", "precision", "normalised_precision") == pytest.approx(expected, abs=2e-6)
    assert figures(row, "rules", "sequences", "missing") == ["LaSOT", 280, []]


@pytest.mark.parametrize("extra", [(), ("--rules", "trackingnet")])
def test_trackingnets_truth_scores_one(score, extra):
    row = score("trackingnet/TEST/anno", "trackingnet/TEST/anno", *extra)
    assert figures(row, "auc", "precision", "normalised_precision", "sequences") == pytest.approx(
        [1, 1, 1, 9]
    )


def test_trackingnets_rules_as_its_development_kit(score):
    row = score("dtb70/results/LightTrack", "dtb70/anno", "--rules", "trackingnet")
    expected = [0.601274, 0.730886, 0.646385]
    assert figures(row, "auc", "precision", "normalised_precision") == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("results", "truth", "extra", "title", "expected", "within"),
    [
        ("uav123/results/ARCF", "uav123/anno/UAV123", (), "UAV123", [0.468042, 0.671198], 2e-6),
        (
            "uav123/results/AutoTrack",
            "uav123/anno",
            ("--rules", "uav123"),
            "UAV123",
            [0.47218, 0.688637],
            2e-6,
        ),
        ("uav123_10fps/results", "uav123_10fps/anno/UAV123_10fps", (), "UAV123@10fps", [0.477, 0.671], 5e-4),
        ("dtb70/results/AutoTrack", "dtb70/anno", (), "DTB70", [0.479, 0.717], 5e-4),
        ("dtb70/results/AutoTrack", "dtb70/anno", ("--rules", "dtb70"), "DTB70", [0.479, 0.717], 5e-4),
    ],
)
def test_drone_benchmarks(score, results, truth, extra, title, expected, within):
    row = score(results, truth, *extra)
    assert figures(row, "auc", "precision") == pytest.approx(expected, abs=within)
    assert figures(row, "rules", "missing") == [title, []]


@pytest.mark.parametrize(
    ("tracker", "extra", "expected"),
    [
        ("Ocean-online", (), [0.4888, 0.5915, 0.1171, 25]),
        ("LightTrack", ("--rules", "vot", "--protocol", "reset"), [0.4178, 0.5289, 0.1779, 38]),
    ],
)
def test_vot2018_as_pysot(score, tracker, extra, expected):
    row = score(f"vot2018/results/{tracker}", "vot2018/sequences", *extra)
    assert figures(row, "eao", "accuracy", "robustness", "failures") == pytest.approx(expected, abs=1e-4)
    assert row["intervals"]["eao"][0] < row["eao"] < row["intervals"]["eao"][1]


@pytest.mark.parametrize("extra", [(), ("--protocol", "longterm")])
def test_long_term_as_the_vot_toolkit(score, extra):
    row = score("longterm/results/SPLT", "uav123/anno/UAV20L", *extra)
    expected = [0.675374, 0.686611, 0.664498, 0.358641]
    assert figures(row, "f_score", "precision", "recall", "threshold") == pytest.approx(expected, abs=2e-6)


def test_tnl2k_keeps_names_that_differ_only_in_case(cli, golden):
    shutil.copytree(golden("tnl2k/annos/gt_rect"), "mine")
    row = json.loads(cli("score", "mine", "--truth", golden("tnl2k/annos"), "--json").stdout)
    assert figures(row, "rules", "sequences", "overlap") == ["TNL2K", 3, pytest.approx(1)]
    assert row["precision"] < 1  # absent frames are misses
