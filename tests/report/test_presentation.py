"""The table of benchmarks, and the options that choose what a report shows."""

import pytest
from stored_runs import rows, run, source, store, table

A, B, C = source("A"), source("B"), source("C", "got10k")


@pytest.fixture
def out(tmp_path, sketched, monkeypatch):
    monkeypatch.setattr("parttrack_cli.commands.report.cores", lambda: 1)
    offs = {"poor": 30, "good[k=1]": 0, "fair": 6}
    store(tmp_path / "out", [run(label, on, off) for label, off in offs.items() for on in (A, B)], "first")
    store(tmp_path / "out", [run("good[k=1]", C, 6), run("poor", C, 30), run("good", C, 0)], "second")
    return tmp_path / "out"


def test_each_benchmark_has_its_own_measures_and_gaps_stay_empty(out, cli):
    cli("report", out)
    found = table(out / "benchmarks.csv")
    assert list(found) == ["good[k=1]", "poor", "good", "fair"]
    assert (found["poor"]["first_success"], found["fair"]["second_overlap"]) == ("0.5", "")
    assert (
        found["poor"]["second_overlap"] == table(out / "sections/second-ope/summary.csv")["poor"]["overlap"]
    )
    assert r"\label{tab:benchmarks}" in (out / "benchmarks.tex").read_text()
    assert "second: AO" in (out / "benchmarks.md").read_text("utf-8")


def test_choices_reach_tables_and_plots_and_leave_the_runs_alone(out, cli, sketched):
    result = cli(
        *(
            "report",
            out,
            "--to",
            "paper",
            "--tracker",
            "poor",
            "--tracker",
            "Ours",
            "--percent",
            "--no-intervals",
        ),
        *(
            "--rename",
            "good[k=1]=Ours",
            "--rename",
            "first=Set 1",
            "--highlight",
            "Ours",
            "--colour",
            "poor=red",
        ),
        *("--section", "second", "--section", "first", "--measure", "success"),
    )
    paper = out.parent / "paper"
    assert result.exit_code == 0 and not (out / "report.html").exists()
    assert (paper / "benchmarks.md").read_text("utf-8").splitlines()[2:6] == [
        "| Tracker | second: SR 0.5 ↑ | Set 1: success ↑ |",
        "| :-- | --: | --: |",
        "| poor | <ins>47.4</ins> | <ins>50.0</ins> |",
        "| **Ours** | **100.0** | **100.0** |",
    ]
    summary = (paper / "sections/first-ope/summary.tex").read_text()
    assert summary.index("poor &") < summary.index(r"\textbf{Ours} &")
    assert "fair" not in summary and "interval" not in summary and ", 50.0]" not in summary
    assert r"\caption{Results on Set 1. 2 sequences" in summary
    ours, poor = sketched[0].args[0]
    assert (ours.style.name.split()[0], ours.style.bold, poor.style.colour, ours.y.max()) == (
        "Ours",
        True,
        "#ff0000",
        100,
    )
    assert {row["tracker"] for row in rows(paper / "results.csv")} == {"poor", "fair", "good", "good[k=1]"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--tracker", "por"], "no tracker called por; choose from poor"),
        (["--highlight", "x"], "no tracker called x"),
        (["--section", "third"], "no section called third"),
        (["--measure", "area"], "no measure called area"),
        (["--rename", "poor"], "NAME=NEW"),
        (["--rename", "poor=fair"], "would both be called fair"),
        (["--colour", "poor=sad"], "a tracker and a colour"),
        (["--tracker", "fair", "--section", "second"], "none of the chosen"),
    ],
)
def test_a_slip_is_one_line_and_writes_nothing(out, cli, arguments, words):
    result = cli("report", out, *arguments)
    assert result.exit_code == 2 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(out.glob("*.*[vl]"))
