"""Random histories of commands, edits, crashes and kills on one output folder.

A figure that is shown must be that of a fresh folder, no finished figure may vanish, no stored run may
change, and the user's files must stay as they are.
PARTTRACK_SEEDS=FIRST:LAST tries more histories.
"""

import csv
import itertools
import json
import os
import random
import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import stored_runs
from report.conftest import sketched  # noqa: F401

from parttrack_cli import score_boxes
from parttrack_cli.evaluation.store import Store

SEEDS = range(*map(int, os.environ.get("PARTTRACK_SEEDS", "6:8").split(":")))
STEPS, FRAMES, NAMES = 14, 5, "abc"
FOREIGN = ["out/notes.txt", "out/runs/mine.txt", "out/sections/mine.csv", "out/suites/mine.json", "ex/a.csv"]

# The box moves right at a speed that every one of its inputs adds to. Crashes come from outside.
PLUGIN = """
import os

class T:
    deterministic = False

    def __init__(self, seed=0, extra=0):
        self.seed, self.speed = seed, {code} + extra + seed / 4

    def init(self, frame, box):
        import late
        self.box, self.weight = list(box), float(open("weights.txt").read()) + late.SPEED
        if os.access(f"crash-{{box[1]:.0f}}", os.F_OK) or os.access(f"crash-seed{{self.seed}}", os.F_OK):
            raise MemoryError

    def update(self, frame):
        self.box[0] += self.speed + self.weight
        return tuple(self.box)
"""


def path_of(name, speed):
    """The sequences differ in y."""
    return np.array([[10 + speed * row, 1 + NAMES.index(name), 30, 20] for row in range(FRAMES)], float)


def overlap(name, speed, truth):
    return score_boxes(path_of(name, speed), path_of(name, truth), "plain")["overlap"]


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def put_boxes(path, name, speed):
    put(path, "".join(",".join(map(str, row)) + "\n" for row in path_of(name, speed)))


class World:
    """The user's files, and every state that they have been in."""

    def __init__(self, cli, seed):
        self.cli, self.rng, self.log = cli, random.Random(seed), []
        self.inputs = {"code": 0, "weights": 0, "late": 0}
        self.truths = {name: set() for name in NAMES}  # the speeds that each sequence's truth has had
        self.exported, self.finished, self.runs = {}, set(), {}
        self.speeds = {"T": set(), "Theirs": set()}
        for folder, name in itertools.product(("one/clips", "two/clips"), NAMES):
            self.edit_truth(folder, name)
            for row in range(FRAMES):
                cv2.imwrite(f"{folder}/{name}/{row}.png", np.full((40, 80), row, np.uint8))
        self.edit_tracker()
        self.edit_results()
        for name in FOREIGN:
            put(name, "mine")

    def edit_truth(self, folder=None, name=None):
        folder, name = folder or self.suite(), name or self.rng.choice(NAMES)
        self.truths[name].add(speed := self.rng.choice([0, 1.5, 3.25]))
        put_boxes(f"{folder}/{name}/groundtruth.txt", name, speed)

    def edit_tracker(self):
        self.inputs[self.rng.choice(list(self.inputs))] = self.rng.randrange(3)
        put("t.py", PLUGIN.format(code=self.inputs["code"]))
        put("weights.txt", str(self.inputs["weights"]))
        put("late.py", f"SPEED = {self.inputs['late']}\n")
        self.speeds["T"].add(sum(self.inputs.values()))

    def edit_results(self):
        shutil.rmtree("Theirs", ignore_errors=True)
        self.speeds["Theirs"].add(speed := self.rng.randrange(4))
        for name in self.rng.sample(NAMES, self.rng.choice([2, 3, 3])):
            put_boxes(f"Theirs/{name}.txt", name, speed)

    def suite(self):
        return self.rng.choice(["one/clips", "one/clips", "one/clips", "two/clips"])

    def run(self):
        sequence = f"{self.suite()}/{self.rng.choice(NAMES)}"
        self.command("run", "--seq", sequence, "--tracker", "t.py:T", "--seed", self.rng.randrange(2))

    def eval(self):
        rng, suite = self.rng, self.suite()
        chosen = rng.choice(
            [("--suite", suite), ("--suite", suite), ("--seq", f"{suite}/{rng.choice(NAMES)}")]
        )
        trackers = rng.choice([["t.py:T"], ["t.py:T"], ["t.py:T", "t.py:T[extra=1]"], ["t.py:T[extra=1]"]])
        flags = [*rng.choice([[], [], [], ["--force"]]), rng.choice(["--report", "--no-report"])]
        words = [word for tracker in trackers for word in ("--tracker", tracker)]
        self.command("eval", *chosen, *words, "--repeats", rng.choice([1, 1, 2]), "--jobs", 1, *flags)

    def score(self):
        self.command("score", "Theirs", "--truth", self.suite())

    def export(self):
        sections = [one for one in stored_sections() if one.complete]
        if not sections:
            return
        section = self.rng.choice(sections)
        label = self.rng.choice(section.complete)
        done = self.call("export", "ex", "--suite", section.title, "--tracker", label, "--out", "out")
        assert done.exit_code == 0, done.stderr
        written = {
            path.stem: np.loadtxt(path, delimiter=",") for path in Path(done.stdout.strip()).glob("*.txt")
        }
        (suites := self.exported.setdefault(label, set())).add(section.experiment.name)
        assert len(written) == len(section.ids) or len(suites) > 1  # several suites may share a folder
        for key, source in section.records.items():
            np.testing.assert_array_equal(written[source.name], section.load(label, key)[0].passes[0].boxes)

    def report(self):
        if stored_sections():
            done = self.call("report", "out", "--no-pictures")
            assert done.exit_code == 0, done.stderr
            self.check_report()

    def call(self, *words):
        self.log.append(" ".join(map(str, words)))
        return self.cli(*words)

    def command(self, *words):
        """Run it whole, with a crash, or until it is killed. Compare what it prints with a fresh folder."""
        fate = self.rng.choice(["whole"] * 4 + ["crash", "crash", "broken", "kill", "kill"])
        self.log.append(f"({fate})")
        if fate == "kill":
            return self.kill([*words, "--out", "out"], self.rng.randrange(10))
        flag, code = Path(f"crash-{self.rng.choice(['1', '2', 'seed1'])}"), Path("t.py").read_text()
        if fate == "crash":
            flag.touch()
        if fate == "broken":
            put("t.py", code + "raise ImportError\n")
        done = self.call(*words, "--json", "--out", "out")
        flag.unlink(missing_ok=True)
        put("t.py", code)
        shown = figures(done.stdout)
        if fate == "broken" and words[0] != "score":
            assert done.exit_code and not shown
            return None
        assert done.exit_code == 0 or fate == "crash", done.stderr
        shutil.rmtree("fresh", ignore_errors=True)
        quick = ["--no-report" if word == "--report" else word for word in words]
        fresh = figures(self.cli(*quick, "--json", "--out", "fresh").stdout)
        assert shown == fresh if done.exit_code == 0 else shown.items() < fresh.items()
        if words[0] != "run":
            stored = {one.title: one.totals for one in stored_sections()}
            rows = json.loads(done.stdout or "[]")
            for row in rows if isinstance(rows, list) else [rows]:
                assert stored[row["suite"]][row["tracker"]]["overlap"] == row["overlap"]
        if "--report" in words and shown:
            self.check_report()
        return None

    def kill(self, words, changes):
        """End the command at once, just before it renames a file for the nth time."""
        self.log.append(f"{' '.join(map(str, words))} after {changes}")
        if not (pid := os.fork()):
            left = iter(range(changes))
            sys.addaudithook(
                lambda event, _: event == "os.rename" and next(left, None) is None and os._exit(1)
            )
            try:
                self.cli(*words)
            finally:
                os._exit(0)
        os.waitpid(pid, 0)

    def check_sections(self):
        """Each table is what a fresh folder gives for one state of each tracker and of each truth."""
        for section in stored_sections():
            names = [source.name for source in section.records.values()]
            states = itertools.product(*(self.truths[name] for name in names))
            truths = (dict(zip(names, state, strict=True)) for state in states)
            assert any(all(self.fits(section, one, truth) for one in section.trackers) for truth in truths)

    def check_nothing_vanished(self):
        """Each run is as it was, and each mean is still there. Only a later choice of repeats changes one."""
        assert self.runs == {path: path.read_bytes() for path in self.runs}
        self.runs = {path: path.read_bytes() for path in Store("out").run_files()}
        found = set()
        for section in stored_sections():
            truths = {source.name: source.truth_id for source in section.experiment.sequences.values()}
            table = section.table
            found |= set(
                zip(table.version, table.sequence, table.truth, table["repeat"], table.overlap, strict=True)
            )
            if not section.experiment.by_run:  # That table grows, so its figures are those of single runs.
                found |= {(section.versions[label].numbered, *truths.items()) for label in section.complete}
        assert self.finished <= found
        self.finished = found

    def fits(self, section, label, truths):
        runs = [run for (own, _), cell in section.runs.items() if own == label for run in cell]
        extra = label.count("extra")
        return any(
            all(
                run.score["overlap"]
                == pytest.approx(
                    overlap(run.record.name, speed + extra + run.seed / 4, truths[run.record.name])
                )
                for run in runs
            )
            for speed in self.speeds[re.match(r"\w+", label)[0]]
        )

    def check_report(self):
        """The tables on disk, some of which come from earlier reports, are those of the stored runs."""
        written = {}
        for path in Path("out").glob("sections/*/summary.csv"):
            rows = csv.DictReader(path.read_text().splitlines())
            written[path.parent.name] = {row["tracker"]: float(row["overlap"]) for row in rows}
        stored = [one.totals for one in stored_sections() if one.totals]
        expected = [{label: round(total["overlap"], 6) for label, total in one.items()} for one in stored]
        assert sorted(map(sorted_items, written.values())) == sorted(map(sorted_items, expected))


def stored_sections():
    return list(stored_runs.sections("out").values()) if Store("out").experiments()[0] else []


def sorted_items(mapping):
    return sorted(mapping.items())


def figures(printed):
    rows = json.loads(printed or "[]")
    return {row["tracker"]: round(row["overlap"], 9) for row in (rows if isinstance(rows, list) else [rows])}


def users_files():
    paths = [*map(Path, FOREIGN), *Path().glob("*.*"), *Path().glob("*/clips/*/*"), *Path("Theirs").iterdir()]
    return {path: path.read_bytes() for path in paths}


@pytest.mark.usefixtures("sketched")
@pytest.mark.parametrize("seed", SEEDS)
def test_no_history_gives_a_wrong_figure_or_loses_a_file(cli, seed):
    world = World(cli, seed)
    edits = ["edit_truth", "edit_tracker", "edit_tracker", "edit_results"]
    commands = ["eval"] * 4 + ["run", "score", "score", "export", "report"]
    try:
        for step in [*world.rng.choices(edits + commands, k=STEPS), "report"]:
            before = users_files()
            world.log.append(step)
            getattr(world, step)()
            assert step in edits or users_files() == before
            world.check_sections()
            world.check_nothing_vanished()
    finally:
        print("\n".join(world.log))
