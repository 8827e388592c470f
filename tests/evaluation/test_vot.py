import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clips import make_run

from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.metrics import frame_scores, score, statistics
from parttrack_cli.evaluation.store.records import Pass

BOX, FAR = [10, 10, 20, 20], [200, 10, 20, 20]


def test_anchors_and_long_term_agree_with_the_vot_toolkit(cli, need):
    need(os.environ.get("PARTTRACK_VOT"), "the VOT toolkit's program in PARTTRACK_VOT")
    program = [
        Path(os.environ["PARTTRACK_VOT"]).with_name("python"),
        Path(__file__).with_name("vot_reference.py"),
    ]
    theirs = json.loads(subprocess.run(program, capture_output=True, check=True).stdout)
    assert 0.3 < theirs["anchors"]["robustness"] < 0.9  # some runs fail, and some do not
    for protocol, figures in theirs.items():
        for results in ("results", "exported"):
            arguments = ("--truth", "truth", "--protocol", protocol, "--json", "--out", protocol)
            ours = json.loads(cli("score", results, *arguments).stdout)
            assert {key: ours[key] for key in figures} == pytest.approx(figures, abs=1e-4)
            if results == "results":
                assert cli("export", "exported", "--format", "vot", "--out", protocol).exit_code == 0
    assert (
        json.loads(subprocess.run([*program, "exported"], capture_output=True, check=True).stdout) == theirs
    )


def reset_run(length, failure=None, rules="vot"):
    passes = [Pass(0, np.array([BOX] * length, float))]
    if failure:
        passes = [Pass(0, np.array([BOX] * failure + [FAR], float), failed=True)]
        passes += [Pass(failure + 5, np.array([BOX] * (length - failure - 5), float))] * (
            failure + 5 < length
        )
    return score(make_run(passes, [BOX] * length, rules, protocol="reset"))


@pytest.mark.parametrize(
    ("rules", "low", "high"), [("vot", 100, 356), ("vot2016", 108, 371), ("vot2019", 46, 291)]
)
def test_eao_pads_a_failed_fragment_with_zeros(rules, low, high):
    after_start = np.arange(low, high + 1) - 1
    assert reset_run(500, 41, rules)["eao"] == pytest.approx(np.mean((40 / after_start + 1) / 2))


def test_eao_pools_fragments_and_weighs_repeats_as_one():
    falls, holds = reset_run(500, 41), reset_run(500)
    lost = np.mean(40 / np.arange(99, 356))
    assert statistics.over_sequences([falls, holds])["eao"] == pytest.approx((lost + 2) / 3)
    repeats = statistics.over_repeats([falls, holds])
    total = statistics.over_sequences([repeats, holds])
    assert [total["eao"], total["failures"], total["robustness"]] == pytest.approx(
        [(lost + 4) / 5, 0.5, 0.05]
    )


def test_a_failure_too_late_for_a_restart_is_not_padded():
    assert np.isnan(reset_run(200, 197).curves["eao"][200])
    assert reset_run(200, 195).curves["eao"][200] == pytest.approx(194 / 200)


def test_clips_shorter_than_the_window_have_no_eao():
    assert np.isnan(reset_run(99)["eao"])


@pytest.mark.parametrize(
    ("protocol", "measure"), [("reset", "eao"), ("anchors", "robustness"), ("longterm", "f_score")]
)
def test_unlabelled_frames_are_not_held_against_a_tracker(protocol, measure):
    truth = np.array([BOX] * 201, float)
    dense = score(make_run(truth.copy(), truth.copy(), "paper", protocol=protocol))
    truth[np.arange(201) % 5 > 0] = 0
    sparse = score(make_run([BOX] * 201, truth, "paper", protocol=protocol))
    assert sparse[measure] == dense[measure] > 0.99


def test_default_anchors_run_towards_the_farther_end():
    truth = np.array([[10 + row, 10, 20, 20] for row in range(130)], float)
    truth[49:52] = np.nan
    annotation = make_run(truth, truth).source.annotation
    starts = protocols.starts("anchors", annotation)
    assert [(one.row, one.backward) for one in starts] == [(0, False), (48, False), (100, True), (129, True)]
    passes = [Pass(one.row, truth[one.rows(130)], backward=one.backward) for one in starts]
    run = make_run(passes, truth, protocol="anchors")
    assert (score(run)["robustness"], score(run)["overlap"], frame_scores(run).rows[-1]) == (1, 1, 0)
