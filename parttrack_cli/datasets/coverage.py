"""What a table must say about its sequences: how much of a benchmark they are, and who was tuned on them."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from parttrack_cli.config import shipped
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import NamedSuite, canonical_name, named_suites, suite_called

GLOB_TO_REGEX = str.maketrans({"{": "(?:", "}": ")", ",": "|", "*": ".*"})


class Benchmark(NamedTuple):
    """A published list of sequences."""

    title: str  # such as "OTB-100"
    size: int  # how many sequences the whole of it has


def benchmark_of(suite_name: str, annotations: Iterable[Annotation]) -> Benchmark | None:
    """Find the benchmark that all these sequences belong to, if there is one.

    Several may hold them. The one called `suite_name` comes first, then one that they fill, then the largest.
    """
    annotations, asked = list(annotations), suite_name.removesuffix("-selected")
    ranked = []
    for name, suite in named_suites().items():
        if (suite.aliases and name == asked) or _holds_all(suite, annotations):
            size = suite.size or len(suite.names)
            is_asked_for = name == (suite_called(asked) or asked)
            if size >= len(annotations):
                ranked.append((is_asked_for, size == len(annotations), size, Benchmark(suite.title, size)))
    return max(ranked)[-1] if ranked else None


def tuned_on(tracker: str, annotation: Annotation) -> bool:
    """Tell whether the built-in tracker of this name was tuned on this footage, in any cut or annotation."""
    ids = annotation.id, f"{_data_set(annotation)}/{annotation.name}"
    return any(_tuning_footage(tracker).fullmatch(name.lower()) for name in ids)


def _holds_all(suite: NamedSuite, annotations: list[Annotation]) -> bool:
    if set(map(_data_set, annotations)) != {suite.set}:
        return False
    if members := set(map(canonical_name, suite.names)):
        return all(canonical_name(annotation.name) in members for annotation in annotations)
    return all(annotation.name.startswith(suite.prefix) for annotation in annotations)


def _data_set(annotation: Annotation) -> str:
    """Return a sequence's public data set. Runs stored in format 1 have only the name of its folder."""
    return annotation.data_set or annotation.set.partition("/")[0]


@cache
def _tuning_footage(tracker: str) -> re.Pattern[str]:
    """Make one regular expression of a tracker's shell-like patterns in tuning.toml."""
    table = shipped("suites/tuning")
    patterns = " ".join(table["footage"][group] for group in table["trackers"].get(tracker, ()))
    return re.compile("|".join(patterns.split()).translate(GLOB_TO_REGEX))
