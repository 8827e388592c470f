"""A researcher's week: edit, evaluate, name, compare, and clean up."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from clips import write_clip
from report.conftest import sketched  # noqa: F401
from stored_runs import means, table

import parttrack_cli
from parttrack_cli import InputError, RunError, load_boxes, load_results

OUT = Path("parttrack-out")
TRACKER = """
class Mine:
    def __init__(self, pace=2):
        self.pace = pace
    def init(self, frame, box):
        self.box, self.count = list(box), 1
    def update(self, frame):
        self.count += 1
        self.box[0] += self.pace
        return self.box[0], self.box[1] + {slip} * (20 <= self.count <= 30), *self.box[2:]
"""


@pytest.fixture(autouse=True)
def clips(isolated):
    for seed, (name, count) in enumerate({"brief": 4, "long": 40, "short": 6}.items()):
        write_clip(Path("clips", name), count, seed=seed)


@pytest.fixture
def evaluate(cli):
    def call(*extra, slip=None, tracker="mine.py:Mine", suite="clips"):
        if slip is not None:
            Path("mine.py").write_text(TRACKER.format(slip=slip))
        return cli(
            "eval", "--suite", suite, "--tracker", tracker, "--no-report", "--jobs", 1, "--json", *extra
        )

    return call


def test_compare_names_the_file_the_sequence_and_the_frames(cli, evaluate):
    evaluate(slip=0)
    assert "Mine is a new version: since Mine@1, mine.py changed." in evaluate(slip=24).stderr
    rows = json.loads(cli("compare", "Mine@1", "Mine", "--json").stdout)
    worse = 11 / 40 * 2 / 3
    assert rows[0] == {
        "sequence": "long",
        "old": 1,
        "new": pytest.approx(1 - worse),
        "difference": pytest.approx(-worse),
        "behind": [[20, 30]],
    }
    assert [(row["difference"], row["behind"]) for row in rows[1:]] == [(0, [])] * 2
    text = cli("compare", "Mine@1", "mine.py:Mine", "--suite", "./clips", "--measure", "overlap").stdout
    assert "From Mine@1 to Mine: mine.py changed." in text
    assert "went from 1.000 to 0.939, by -0.061 (paired 95% interval -0.183 to +0.000, within chance)" in text
    page = (OUT / "compare.html").read_text("utf-8")
    assert re.findall(r'<img alt="(.*?)"', page) == ["long: overlap", "long: frames"] and "20-30" in page
    assert (
        json.loads(cli("compare", "Mine", "Mine@1", "--json", "--measure", "centre_error").stdout)[-1][
            "sequence"
        ]
        == "long"
    )
    assert "0 tracked, 3 reused" in evaluate(slip=0).stderr
    assert means()["clips"].keys() == {"Mine", "Mine@2"}


@pytest.mark.usefixtures("sketched")
def test_compare_claims_nothing_from_few_sequences(cli):
    for name in "abcdef":
        write_clip(Path("six", name), 8, seed=ord(name))
    Path("two.py").write_text(
        "class Still:\n    def init(self, frame, box): self.box = box\n"
        "    def update(self, frame): return self.box\n"
        "class Away(Still):\n    def update(self, frame): return 900, 900, 5, 5"
    )
    both = ("--tracker", "two.py:Still", "--tracker", "two.py:Away", "--suite", "six", "--no-report")
    cli("eval", *both, "--seq", "a", "--seq", "b")
    assert "but on too few sequences to be sure)" in cli("compare", "Still", "Away").stdout
    cli("eval", *both)
    assert "beyond chance)" in cli("compare", "Still", "Away", "--suite", "six").stdout


def test_compare_tells_settings_and_unequal_repeats_and_refuses_in_one_line(cli, evaluate):
    evaluate(slip=0)
    evaluate("--repeats", 2, tracker="mine.py:Mine[pace=3]")
    text = cli("compare", "Mine", "Mine[ pace = 3 ]").stdout
    assert "pace went from unset to 3" in text and "2 for Mine[pace=3]; 1 for Mine" in text
    write_clip(Path("other/a"), 3, seed=9)
    evaluate(tracker="frag", suite="other")
    for words, cause in {
        ("Mine", "Mine@1"): "the same version",
        ("Mine", "Mine@2"): "choose from Mine",
        ("Mine", "frag"): "no table has scores of both",
        ("Mine", "Mine[pace=3]", "--measure", "area"): "no measure called area",
        ("Mine", "Mine[pace=3]", "--suite", "nope"): "no section called nope",
    }.items():
        result = cli("compare", *words)
        assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1) and cause in result.stderr


@pytest.mark.usefixtures("sketched")
@pytest.mark.parametrize("name", ["first", "Mine[pace=1]@1", "mine.py:Mine[pace=1]@1"])
def test_every_command_takes_every_name_of_a_version(cli, evaluate, name):
    (first,) = json.loads(evaluate("--name", "first", "--set", "pace=1", slip=0).stdout)
    assert (first["tracker"], first["version"]) == ("first", "Mine[pace=1]@1")
    assert json.loads(evaluate(slip=24, tracker="Mine[pace=1]").stdout)[0]["version"] == "Mine[pace=1]@2"
    assert json.loads(evaluate(tracker=name).stdout) == [first]
    assert cli("report", "--tracker", name, "--highlight", name, "--colour", f"{name}=red").exit_code == 0
    assert list(table(OUT / "benchmarks.csv")) == ["first"]
    assert cli("export", "boxes", "--tracker", name).stdout.strip() == "boxes/first"
    assert cli("draw", "--seq", "long:25", "--tracker", name, "--to", "f.png").exit_code == 0
    assert cli("compare", name, "Mine[pace=1]").exit_code == 0
    assert set(load_boxes(OUT, name, "clips/long").y) == {30}
    write_clip(Path("other/a"), 3, seed=9)
    refused = evaluate(tracker=name, suite="other")
    assert refused.exit_code == 2 and "mine.py changed" in refused.stderr
    assert json.loads(evaluate(slip=0, tracker=name, suite="other").stdout)[0]["tracker"] == "first"


@pytest.mark.usefixtures("sketched")
def test_no_row_of_the_main_table_mixes_versions(cli, evaluate):
    write_clip(Path("other/a"), 3, seed=9)
    evaluate(slip=0)
    evaluate(slip=24, suite="other")
    cli("report")
    rows = table(OUT / "benchmarks.csv")
    assert (rows["Mine"]["clips_overlap"], rows["Mine@1"]["other_overlap"]) == ("", "")


def test_clean_says_what_it_removes_and_asks_first(cli, evaluate):
    for slip, extra in enumerate([(), ("--name", "kept"), ()]):
        evaluate(*extra, slip=slip)
    asked = cli("clean")
    assert asked.exit_code == 1 and asked.stdout.startswith("Mine@1  3 runs") and len(load_results()) == 9
    assert cli("clean", "--yes").exit_code == 0
    assert (set(load_results().version), len(list(OUT.glob("runs/**/*.json")))) == ({"Mine@2", "Mine@3"}, 6)
    assert "nothing" in cli("clean").stdout
    cli("clean", "Mine", "--yes")
    assert json.loads(evaluate(slip=9).stdout)[0]["version"] == "Mine@4"


NOTEBOOK = """
import parttrack_cli

def cell(source):
    exec(compile(source, f"<cell {len(source)}>", "exec"), globals())
    rows = parttrack_cli.evaluate([Mine], suite="clips", report=False, jobs=1)
    print(rows.version[0], len(rows), round(rows.overlap.mean(), 3))

SLIP = 0
"""


def test_evaluate_takes_a_class_from_a_notebook_and_knows_its_versions():
    source = TRACKER.format(slip="SLIP")
    first = f"cell({source!r}); cell({'# a comment' + source!r}); SLIP = 24; cell({source!r})"
    printed = []
    for session in (first, f"cell({source!r})"):
        done = subprocess.run([sys.executable, "-c", NOTEBOOK + session], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed += done.stdout.splitlines()
    assert printed == ["Mine@1 3 1.0", "Mine@1 3 1.0", "Mine@2 3 0.939", "Mine@1 3 1.0"]


def test_evaluate_raises_for_bad_arguments_and_for_failed_runs():
    Path("mine.py").write_text(TRACKER.format(slip="1 / (self.count - 7)"))
    for trackers, options in [
        ("frag", {"repeat": 2}),
        ("frag", {"jobs": 0}),
        ([object()], {}),
        ("frag", {"rules": "x"}),
    ]:
        with pytest.raises(InputError):
            parttrack_cli.evaluate(trackers, Path("clips"), **options)
    with pytest.raises(RunError, match=r"Mine on .*long: ZeroDivisionError"):
        parttrack_cli.evaluate("mine.py:Mine", "clips", report=False)
    assert sorted(load_results().sequence) == ["brief", "short"]
