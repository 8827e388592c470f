import math

import numpy as np
import pytest
from clips import make_run
from got10k.experiments import ExperimentGOT10k, ExperimentOTB, ExperimentUAV123
from got10k.utils.metrics import poly_iou, rect_iou

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import read_boxes
from parttrack_cli.evaluation.metrics import frame_scores, score, statistics
from parttrack_cli.evaluation.store.records import Pass

BOX, HALF, FAR, NONE = [10, 10, 20, 20], [10, 10, 10, 20], [200, 10, 20, 20], [0, 0, 0, 0]


def wandering(seed, count=200):
    rng = np.random.default_rng(seed)
    truth = rng.uniform([1, 1, 10, 10], [100, 100, 60, 60], (count, 4)).round(seed % 3)
    boxes = (truth + rng.normal(0, [12, 12, 2, 2], (count, 4))).round(seed % 3)
    boxes[0] = truth[0]
    return boxes, truth


def toolkit(kind):
    """got10k's experiment without its data set."""
    experiment = object.__new__(kind)
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    return experiment


def assert_agrees(ours, experiment, boxes, truth):
    success, precision = experiment._calc_curves(*experiment._calc_metrics(boxes, truth))
    np.testing.assert_allclose(ours.curves["success"], success, atol=1e-6)
    np.testing.assert_allclose(ours.curves["precision"], precision, atol=1e-6)
    expected = [success.mean(), success[10], precision[20]]
    assert [ours["auc"], ours["success"], ours["precision"]] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_otb_agrees_with_got10k(seed):
    boxes, truth = wandering(seed)
    assert_agrees(score(make_run(boxes, truth)), toolkit(ExperimentOTB), boxes, truth)


def test_published_boxes_agree_with_got10k(real):
    published = real("published") / "published"
    compared = 0
    for path in sorted(published.glob("otb100-boxes/*/*.txt")):
        boxes, truth = (
            read_boxes(Delimited(path)).copy(),
            read_boxes(Delimited(published / "otb100-truth" / path.name)),
        )
        # got10k has no rule for invalid truth or empty predictions.
        if len(boxes) == len(truth) and (truth > 0).all() and (boxes[:, 2:] > 0).all():
            ours = score(make_run(boxes, truth))
            boxes[0] = truth[0]
            assert_agrees(ours, toolkit(ExperimentOTB), boxes, truth)
            compared += 1
    assert compared > 450


def test_skipping_unlabelled_rows_agrees_with_got10k():
    boxes, truth = wandering(1)
    truth[5::7] = np.nan
    assert_agrees(score(make_run(boxes, truth, "paper")), toolkit(ExperimentUAV123), boxes, truth)


def test_got10k_pools_visible_frames_and_clamps():
    scores, overlaps = [], []
    for seed, count in ((1, 50), (2, 300)):
        boxes, truth = wandering(seed, count)
        visible = np.arange(count) % 4 != 2
        scores.append(score(make_run(boxes, truth, "got10k", visible=visible, frame_size=(120, 90))))
        overlaps.append(rect_iou(boxes[1:], truth[1:], bound=(120, 90))[visible[1:]])
    ao, sr, _, curve = toolkit(ExperimentGOT10k)._evaluate(np.concatenate(overlaps), [])
    total = statistics.over_sequences(scores)
    assert [total["overlap"], total["success"], total["success_75"]] == pytest.approx(
        [ao, sr, curve[75]], abs=1e-6
    )


def test_polygon_overlap_agrees_with_got10k():
    boxes, truth = wandering(2)
    turn = np.linspace(0, 3, len(truth))[:, None] + np.arange(4) * np.pi / 2
    corners = truth[:, None, :2] + 25 * np.stack([np.cos(turn), np.sin(turn)], axis=-1)
    polygons = corners.reshape(-1, 8)
    ours = frame_scores(make_run(boxes, truth, "vot", polygons=polygons, frame_size=(130, 130)))
    np.testing.assert_allclose(ours.overlap, poly_iou(boxes, polygons, bound=(130, 130))[1:], atol=1e-6)


def test_the_truth_scores_20_of_21():
    _, truth = wandering(1)
    perfect = score(make_run(truth, truth))
    assert [perfect["auc"], perfect["overlap"], perfect["precision"]] == pytest.approx([20 / 21, 1, 1])


@pytest.mark.parametrize(
    ("rules", "success", "precision", "frames"),
    [("otb", 1 / 3, 2 / 3, 3), ("uav123", 1 / 3, 2 / 3, 3), ("paper", 1 / 2, 1 / 2, 2)],
)
@pytest.mark.parametrize("empty", [NONE, [np.nan] * 4])
def test_rows_without_truth(rules, success, precision, frames, empty):
    result = score(make_run([BOX, FAR, FAR], [BOX, empty, BOX], rules))
    assert (result["success"], result["precision"], result.frames) == pytest.approx(
        (success, precision, frames)
    )
    assert (result["overlap"], result["centre_error"]) == (0.5, 95)


def test_otb_calls_a_box_on_the_edge_invalid():
    edge = [0, 10, 20, 20]
    assert score(make_run([BOX, edge], [BOX, edge]))["success"] == 0.5


@pytest.mark.parametrize("empty", [NONE, [np.nan] * 4, [10, 10, -5, 20]])
def test_a_prediction_without_area(empty):
    boxes, truth = [BOX, HALF, empty, empty], [BOX] * 4
    assert frame_scores(make_run(boxes, truth)).overlap.tolist() == [1, 0.5, 0.5, 0.5]
    assert frame_scores(make_run(boxes, truth, "got10k", frame_size=(99, 99))).overlap.tolist() == [0.5, 0, 0]


def test_lasot_counts_absence_as_a_miss_and_reads_normalised_precision_at_a_fifth():
    boxes = [BOX, BOX, [13, 10, 20, 20], [15, 10, 20, 20]]
    result = score(make_run(boxes, [BOX] * 4, "lasot", visible=np.array([True, False, True, True])))
    assert [result["success"], result["precision"], result["normalised_precision"]] == [0.75, 0.75, 0.5]


def test_trackingnet_rounds_and_integrates():
    result = score(make_run([BOX, [10.4, 9.6, 20.2, 20]], [BOX] * 2, "trackingnet"))
    assert [result["auc"], result["precision"]] == pytest.approx([1, 1])


@pytest.mark.parametrize("rules", ["got10k", "trackingnet", "paper", "otb"])
def test_withheld_truth_gives_no_score(rules):
    result = score(make_run([BOX] * 3, [BOX, [np.nan] * 4, [np.nan] * 4], rules, frame_size=(99, 99)))
    assert result.frames == 0
    assert all(math.isnan(value) for value in result.measures.values())


def test_sre_takes_the_given_scale_back_out():
    grown = np.array([[8, 8, 24, 24]] * 3, float)
    assert score(make_run([Pass(0, grown, rescale=1.2)], [BOX] * 3, protocol="sre"))[
        "overlap"
    ] == pytest.approx(1)


def test_reset_accuracy_leaves_out_burn_in_and_failure():
    first = Pass(0, np.array([BOX] * 10 + [HALF] * 2 + [FAR], float), failed=True)
    second = Pass(17, np.array([HALF] * 10 + [BOX] * 2, float))
    result = score(make_run([first, second], [BOX] * 29, protocol="reset"))
    half = 11 / 21  # pysot counts the pixels on both edges of a box
    assert (result["accuracy"], result["failures"], result.frames) == pytest.approx(((half + 1) / 2, 1, 4))
    assert result["robustness"] == pytest.approx(100 / 29)


def test_speed_is_frames_over_seconds_without_init():
    timed = Pass(0, np.array([BOX] * 3, float), seconds=np.array([5, 0.001, 0.099]))
    assert score(make_run([timed], [BOX] * 3))["fps"] == pytest.approx(20)


def test_got10ks_speed_is_the_mean_rate_of_all_frames():
    times = [np.array([5, 0.001, 0.099]), np.array([1, 0.5])]
    runs = [[Pass(0, np.array([BOX] * len(one), float), seconds=one)] for one in times]
    scores = [score(make_run(one, one[0].boxes, "got10k", frame_size=(99, 99))) for one in runs]
    expected = toolkit(ExperimentGOT10k)._evaluate(np.ones(1), np.concatenate(times))[2]
    assert statistics.over_sequences(scores)["fps"] == pytest.approx(expected)


def test_intervals_match_theory_and_pairing_narrows_them():
    hits = np.random.default_rng(0).integers(10, 90, 100)
    ours, theirs = (
        [score(make_run([BOX] * (n + extra) + [FAR] * (100 - n - extra), [BOX] * 100)) for n in hits]
        for extra in (2, 0)
    )
    low, high = statistics.interval(theirs, "success")
    assert (low + high) / 2 == pytest.approx(hits.mean() / 100, abs=0.003)
    assert high - low == pytest.approx(2 * 1.96 * hits.std() / 100 / 10, rel=0.06)
    gaps = statistics.differences({"ours": ours, "theirs": theirs}, "success")
    assert gaps == {("ours", "theirs"): pytest.approx((0.02, 0.02, 0.02))}
    assert np.isnan(statistics.interval(ours[:1], "success")).all()
