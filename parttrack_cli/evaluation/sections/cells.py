"""Scored runs, which hold no boxes, and the cells of a table that they make up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.evaluation.storage.records import Protocol, Run, SequenceRecord, Setup

CellKey = tuple[str, str]  # a tracker's label, and a sequence's key


@dataclass(frozen=True, eq=False, slots=True)
class ScoredRun:
    """A `Run` with its score in place of its boxes."""

    setup: Setup
    source: SequenceRecord
    protocol: Protocol
    variant: str
    seed: int
    shift: tuple[int, int]
    created: float
    package_version: str
    dependencies: dict[str, str] | None
    lengths: tuple[int, ...]  # the frames of each pass
    score: Score
    _load: Callable[[], Run] | None

    @classmethod
    def of(cls, run: Run, load: Callable[[], Run] | None = None) -> "ScoredRun":
        """`load` gives the run with its boxes again, for those who will need them."""
        about = (run.setup, run.source, run.protocol, run.variant, run.seed, run.shift, run.created)
        lengths = tuple(len(one.boxes) for one in run.passes)
        return cls(*about, run.package_version, run.dependencies, lengths, metrics.score(run), load)

    def load(self) -> Run:
        assert self._load
        return self._load()


@dataclass(frozen=True)
class Cell:
    """One tracker on one sequence."""

    scored: list[ScoredRun]  # its repeats, the exact start or lowest seed first

    @property
    def runs(self) -> list[Run]:
        """The repeats with their boxes, which are read on each access."""
        return [one.load() for one in self.scored]

    @property
    def scores(self) -> list[Score]:
        return [one.score for one in self.scored]

    @cached_property
    def score(self) -> Score:
        return statistics.over_repeats(self.scores)


def repeat_order(run: Run | ScoredRun) -> tuple[int, int, str]:
    """The exact start or the lowest seed comes first."""
    return sum(map(abs, run.shift)), run.seed, run.variant
