"""Which runs share a table, after each kind of history that an output folder can have."""

import dataclasses
import time

import numpy as np
import pytest
from msgspec.structs import replace

from parttrack_cli import load_results
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.evaluation.sections.history import requests_of
from parttrack_cli.evaluation.sections.outlines import outlines, stored_sections
from parttrack_cli.evaluation.sections.section import asked_section
from parttrack_cli.evaluation.storage.records import FORMAT, Pass, Run, SequenceRecord, Setup, TrackerChoice
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report import terminal

BOXES = np.tile([10.0, 10, 30, 20], (5, 1))


def sequence(name, off=0, place="here", rules="otb", group="set", data_set="set"):
    """Its truth lies `off` pixels to the right of BOXES: 10 gives an overlap of 0.5."""
    truth = BOXES + np.outer([0, 1, 1, 1, 1], [off, 0, 0, 0])
    alias = name if group == "paper" else None
    return SequenceRecord(
        f"{group}/{name}",
        Annotation(group, name, truth, 0, rules, data_set=data_set),
        alias=alias,
        place=place,
    )


A, B, C = map(sequence, "abc")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "out")


def track(store, label, source, variant="exact", code="", **fields):
    setup = fields.pop("setup", Setup(label, label, code_version=code))
    about = {"format": FORMAT, "package_version": "0", "protocol": "ope", "passes": [Pass(0, BOXES)]}
    run = Run(created=time.time(), setup=setup, source=source, variant=variant, **about | fields)
    store.save(run)
    return run


def evaluate(store, labels, sources, name="suite", variants=("exact",), code="", crashes=(), outdated=()):
    """As `eval` does it, but every run is made again. Gives the section that it prints."""
    choice = TrackerChoice(Setup("", "", code_version=code).version, list(variants), list(outdated))
    (request,) = requests_of(sources, name, "ope", {}, dict.fromkeys(labels, choice))
    store.save_request(request)
    for label in labels:
        for source in sources:
            for variant in variants:
                if source.name not in crashes and variant not in crashes:
                    track(store, label, source, variant, code)
    return asked_section(store, request)


def means(store):
    sections, damaged = stored_sections(store)
    assert not damaged
    return {one.title: {label: total["overlap"] for label, total in one.totals.items()} for one in sections}


def notes(store):
    return [note for section in stored_sections(store)[0] for note in section.notes]


@pytest.mark.parametrize(
    ("crashes", "note"), [("b", "has no run on b"), ("seed1", "lacks some of its repeats on a, b")]
)
def test_survivors_have_no_mean(store, crashes, note):
    shown = evaluate(store, "x", [A, B], variants=["seed0", "seed1"], crashes=[crashes])
    assert (terminal.section_json(shown), means(store)) == ([], {"suite": {}})
    assert shown.notes == notes(store) == [f"x has no mean, as it {note}."]


def test_survivors_have_no_mean_in_another_requests_table_either(store):
    evaluate(store, "x", [A, B], variants=["seed0", "seed1"], crashes=["seed1"])
    evaluate(store, "y", [A], "other")
    assert means(store) == {"suite": {}, "other": {"y": 1}}


def test_a_command_shows_only_what_it_asked_for(store):
    evaluate(store, "xy", [A, B], variants=["seed0", "seed1"])
    shown = evaluate(store, "x", [A], variants=["seed1"])
    assert {place: [run.variant for run in cell.scored] for place, cell in shown.cells.items()} == {
        ("x", "set/a"): ["seed1"]
    }


def test_a_corrected_truth_outdates_the_runs_on_the_old_one(store):
    evaluate(store, "xy", [A, B])
    evaluate(store, "y", [sequence("a", 10)], "selected")
    assert means(store) == {"selected": {"y": 0.6}, "suite": {"y": 0.8}}
    assert "x has no mean, as it has only results from other code, settings, data or rules on a." in notes(
        store
    )
    assert load_results(store.folder).groupby("tracker").size().to_dict() == {"x": 1, "y": 2}


def test_score_and_eval_see_each_others_corrections_of_a_users_folder(store):
    evaluate(store, "x", [sequence("a", place="clips", data_set="")])
    evaluate(store, "y", [sequence("a", 10, place="clips/a/groundtruth.txt", data_set="")])
    assert means(store) == {"suite": {"y": 0.6}}


def test_a_correction_is_seen_without_any_request(store):
    track(store, "x", A)
    track(store, "y", sequence("a", 10))
    assert means(store) == {"set": {"y": 0.6}}


@pytest.mark.parametrize("second", [sequence("a", 10, "there"), sequence("a", 10, rules="uav123")])
def test_a_second_truth_gets_a_section_of_its_own(store, second):
    evaluate(store, "xy", [A])
    evaluate(store, "x", [second])
    assert means(store) == {"suite": {"x": 0.6}, "suite-1": {"x": 1, "y": 1}}
    assert len(load_results(store.folder)) == 3


def test_a_second_truth_that_nobody_requested_is_shown_too(store):
    evaluate(store, "x", [A])
    track(store, "x", sequence("a", 10, "there"))
    assert means(store) == {"suite": {"x": 1}, "suite (other truth)": {"x": 0.6}}


def test_one_truth_in_two_places_is_one_section(store):
    evaluate(store, "x", [A])
    evaluate(store, "y", [sequence("a", place="there")])
    assert means(store) == {"suite": {"x": 1, "y": 1}}


def test_other_frames_under_one_truth_do_not_mix(store):
    track(store, "x", replace(A, fingerprint="old"))
    track(store, "y", replace(A, fingerprint="new"))
    assert means(store) == {"set": {"y": 1}}


def test_a_failed_rerun_shows_no_old_figure_until_the_code_is_back(store):
    evaluate(store, "x", [A, B])
    assert evaluate(store, "x", [A], "selected", code="new", crashes="a").totals == {}
    assert means(store) == {"selected": {}, "suite": {}}
    evaluate(store, "x", [A], "selected", crashes="a")  # the stored run is reused
    assert means(store) == {"selected": {"x": 1}, "suite": {"x": 1}}


def test_a_run_with_old_weights_is_not_shown_after_a_crash_with_new_ones(store):
    old = track(store, "x", A)
    assert evaluate(store, "x", [A], crashes="a", outdated=[old.created]).totals == {}
    assert means(store) == {"suite": {}}


def test_runs_that_read_different_weights_share_no_mean(store):
    track(store, "x", A, dependencies={"weights": "1", "a.txt": "1"})
    track(store, "x", B, dependencies={"weights": "1"})
    assert means(store) == {"set": {"x": 1}}
    track(store, "x", B, dependencies={"weights": "2"})
    assert means(store) == {"set": {}}


def test_a_narrower_request_leaves_the_wider_table_and_a_wider_one_takes_its_place(store):
    evaluate(store, "x", [A, B])
    evaluate(store, "y", [A])
    assert means(store) == {"suite": {"x": 1, "y": 1}, "suite-1": {"x": 1}}
    assert len(load_results(store.folder)) == 3
    evaluate(store, "xy", [A, B, C])
    assert means(store) == {"suite": {"x": 1, "y": 1}}


def test_earlier_requests_for_single_sequences_are_gathered(store):
    for source in (A, B, C):
        evaluate(store, "x", [source], "selected")
    assert [(one.title, len(one.keys)) for one in stored_sections(store)[0]] == [("selected", 1), ("set", 2)]


def test_requests_add_to_the_papers_tables_which_use_the_repeats_that_all_rows_have(store):
    david, dollar = (sequence(name, rules="paper", group="paper") for name in ("david", "dollar"))
    evaluate(store, "x", [david], "paper")
    assert evaluate(store, "x", [dollar], "paper", ["exact", "shift"]).keys == ["paper/dollar"]
    (section,), _ = stored_sections(store)
    assert (section.is_paper, section.complete) == (True, ["x"])
    assert section.coverage == "2 of the paper's 13 sequences"
    assert [len(cell.scored) for cell in section.cells.values()] == [1, 1]
    assert len(section.owned) == 3


def test_other_rules_leave_the_papers_tables_alone(store):
    for rules in ("paper", "otb"):
        evaluate(store, "x", [sequence("david", rules=rules, group="paper")], "paper")
    assert means(store) == {"paper": {"x": 1}, "paper-otb": {"x": 1}}


def test_a_tracker_that_never_loaded_is_mentioned_until_the_next_request(store):
    evaluate(store, "x", [A])
    store.save_request(requests_of([A], "suite", "ope", {}, {"slip": TrackerChoice("", [])})[0])
    assert notes(store) == ["slip has no mean, as it has no run on a."]
    evaluate(store, "x", [A])
    assert notes(store) == []


def test_coverage_and_tuning_are_printed(store):
    david = sequence("David", group="otb", data_set="otb")
    run = track(store, "plus", david)
    choice = TrackerChoice(run.setup.version, ["exact"])
    section = asked_section(store, requests_of([david], "otb100", "ope", {}, {"plus": choice})[0])
    (row,) = terminal.section_json(section)
    assert (row["sequences"], row["benchmark_sequences"], row["tuned_on"]) == (1, 100, ["David"])
    assert "1 of the 100 sequences of OTB-100" in terminal.section_text(section)
    assert "plus was tuned on David." in terminal.section_text(section)


def test_a_sweep_is_one_table_with_the_best_first(store):
    trackers = {}
    for off in (10, 0, 30):
        setup = Setup("x", f"x[off={off}]", {"off": off}, {"off": off})
        track(store, "x", A, setup=setup, passes=[Pass(0, sequence("a", off).annotation.truth)])
        trackers[setup.label] = TrackerChoice(setup.version, ["exact"])
    section = asked_section(store, requests_of([A], "suite", "ope", {}, trackers)[0])
    assert [row["settings"]["off"] for row in terminal.section_json(section, ["off"])] == [0, 10, 30]
    lines = terminal.section_text(section, ["off"]).splitlines()[3:]
    assert [line.split()[1] for line in lines] == ["off", "0", "10", "30"]


def test_a_small_request_reads_and_changes_only_its_own(store, monkeypatch):
    evaluate(store, "xy", [A, B], "large")
    before = {outline.name: outline.stamp for outline in outlines(store)[0]}
    read, load = [], Store.load
    monkeypatch.setattr(Store, "load", lambda self, path: read.append(path.stem) or load(self, path))
    evaluate(store, "x", [C], "small")
    large, small = outlines(store)[0]
    assert (large.stamp, large.size, small.load()[0][0].complete) == (before["large-ope"], 4, ["x"])
    assert set(read) == {"c"}
    track(store, "z", A)
    assert outlines(store)[0][0].stamp != large.stamp


def test_benchmarks_that_share_their_rules_share_no_mean():
    sources = [
        replace(one, annotation=dataclasses.replace(one.annotation, data_set=name, rules=rules))
        for one, name, rules in ((A, "uav123", "uav123"), (B, "uav20l", "uav123"), (C, "", "plain"))
    ]
    names = [request.name for request in requests_of(sources, "all", "ope", {}, {})]
    assert names == ["all-uav123", "all-uav20l", "all-plain"]
