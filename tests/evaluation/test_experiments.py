"""Which runs share a table, after each kind of history that an output folder can have."""

import dataclasses

import numpy as np
import pytest
import stored_runs
from msgspec.structs import replace
from stored_runs import TRUTH, means, paper_source, run, sections, source

from parttrack_cli import load_results
from parttrack_cli.evaluation.store import experiments_of
from parttrack_cli.report import terminal

A, B, C = map(source, "abc")
MOVED = source("a", truth=stored_runs.boxes(10))  # A perfect tracker of A has an overlap of 0.75 here.


def store(runs, name="suite", **options):
    stored_runs.store("parttrack-out", runs, name, **options)


def seeds(label, on, *numbers, **fields):
    return [run(label, on, 10 * seed, variant=f"seed{seed}", seed=seed, **fields) for seed in numbers]


def test_survivors_have_no_mean():
    store([*seeds("x", A, 0, 1), *seeds("x", B, 0)], sources=[C])
    section = sections()["suite"]
    assert (terminal.section_json(section), means()) == ([], {"suite": {}})
    assert section.notes == ["x has no mean, as it lacks some of its repeats on b, and has no run on c."]


def test_a_table_has_the_repeats_last_asked_for_and_says_if_they_differ():
    store([*seeds("x", A, 0, 1), *seeds("y", A, 0, 1)])
    store(seeds("x", A, 0))
    assert means() == {"suite": {"x": 1, "y": 0.875}}
    assert sections()["suite"].notes == ["The numbers of repeats differ: 2 for y; 1 for x."]
    assert len(load_results()) == 4


def test_repeats_that_crash_leave_the_earlier_mean():
    store([*seeds("x", A, 0), *seeds("x", B, 0)])
    store([*seeds("x", A, 0, 1), *seeds("x", B, 0)])
    assert means() == {"suite": {"x": 1}}


@pytest.mark.parametrize("other", [MOVED, source("a", "uav123"), replace(A, fingerprint="other frames")])
def test_other_data_under_one_name_gets_a_table_of_its_own(other):
    store([run("x", A), run("y", A)])
    store([run("x", other, code="edited")])
    assert {title: list(own) for title, own in means().items()} == {"suite": ["x"], "suite-1": ["x@1", "y"]}


def test_a_copy_elsewhere_with_other_attribute_labels_joins_the_table():
    store([run("x", A)])
    store([run("y", replace(source("a", attributes=("OCC",)), key="elsewhere/a"))])
    assert means() == {"suite": {"x": 1, "y": 1}}
    assert sections()["suite"].attributes == {"OCC": ["elsewhere/a"]}


def test_a_finished_tracker_joins_the_tables_on_a_part_of_its_sequences():
    store([run("x", A), run("x", B, 30)], "whole")
    store([run("y", A)], "part")
    store([run("z", A, 10), run("z", B)], "whole")
    assert means() == {"whole": {"x": 0.75, "z": 0.875}, "part": {"x": 1, "y": 1, "z": 0.75}}
    assert len(load_results()) == 5


def test_a_part_of_a_suite_never_takes_the_whole_ones_name():
    store([run("x", A), run("x", B)])
    store([run("y", A)], missing=["b"])
    store([run("z", B)], by_run=True)
    assert list(means()["suite"]) == ["x"]


def test_commands_add_to_the_papers_table_and_an_average_that_this_ends_stays_beside_it():
    david, dollar, girl = map(paper_source, ("david", "dollar", "girl"))
    store([run("x", david)], "paper")
    store([run("x", dollar), run("x", dollar, variant="shift", shift=(1, 0))], "paper")
    assert sections()["paper"].coverage == "2 of the paper's 13 sequences"
    assert (means(), sections()["paper"].repeats) == ({"paper": {"x": 1}}, {"x": 1})
    store([run("y", girl)], "paper")
    assert means() == {"paper": {}, "paper-1": {"x": 1}}
    assert len(sections()["paper"].cells) == 3


def test_coverage_and_tuning_are_printed():
    david = source("David")
    store(
        [run("plus", replace(david, annotation=dataclasses.replace(david.annotation, set="otb")))], "otb100"
    )
    section = sections()["otb100"]
    (row,) = terminal.section_json(section)
    assert (row["sequences"], row["benchmark_sequences"], row["tuned_on"]) == (1, 100, ["David"])
    assert "1 of the 100 sequences of OTB-100" in terminal.section_text(section)
    assert "plus was tuned on David." in terminal.section_text(section)


def test_benchmarks_that_share_their_rules_share_no_mean():
    sources = [
        replace(one, annotation=dataclasses.replace(one.annotation, data_set=name, rules=rules))
        for one, name, rules in ((A, "uav123", "uav123"), (B, "uav20l", "uav123"), (C, "", "plain"))
    ]
    names = [experiment.name for experiment in experiments_of(sources, "all", "ope", {})]
    assert names == ["all-uav123", "all-uav20l", "all-plain"]
    (other_rules,) = experiments_of([replace(source("david"), alias="david")], "paper", "ope", {})
    assert other_rules.name == "paper-otb"


def test_a_run_is_named_by_content_alone():
    named = A.run_id("ope", "exact", 0)
    relabelled = dataclasses.replace(A.annotation, set="other", name="z", attributes=("IV",))
    assert replace(A, key="x/z", annotation=relabelled, address="/else").run_id("ope", "exact", 0) == named
    others = [replace(A, frames="other"), replace(A, scale=0.5), source("a", truth=np.add(TRUTH, 1))]
    ids = [other.run_id("ope", "exact", 0) for other in others] + [
        A.run_id("tre", "exact", 0),
        A.run_id("ope", "exact", 1),
    ]
    assert len({named, *ids}) == 6
