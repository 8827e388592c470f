"""What a table must say about its sequences: how much of a benchmark they are, and who was tuned on them."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from parttrack_cli.config import shipped
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import PAPER, canonical_name, named_suites, paper_sources, suite_called


class Benchmark(NamedTuple):
    """A published list of sequences."""

    title: str  # such as "OTB-100"
    size: int  # how many sequences the whole of it has


def benchmark_of(suite_name: str, annotations: Iterable[Annotation]) -> Benchmark | None:
    """Find the benchmark that all these sequences belong to, if there is one.

    Several may hold them. The one called `suite_name` comes first, then one that they fill, then the largest.
    """
    annotations = list(annotations)
    asked = suite_name.removesuffix("-selected")
    if asked == PAPER:
        return Benchmark("the paper's thirteen", len(paper_sources()))
    holding = {
        key: Benchmark(suite.title, suite.size or len(suite.names))
        for key, suite in named_suites().items()
        if annotations and all(_is_member(annotation, key) for annotation in annotations)
    }
    ranked = sorted(
        (key == suite_called(asked), found.size == len(annotations), found.size, found)
        for key, found in holding.items()
        if found.size >= len(annotations)
    )
    return ranked[-1][-1] if ranked else None


def tuned_on(tracker: str, annotation: Annotation) -> bool:
    """Tell whether the built-in tracker of this name was tuned on this footage, in any cut or annotation."""
    pattern = _tuning().get(tracker)
    names = (f"{set_name}/{annotation.name}".lower() for set_name in (annotation.set, _data_set(annotation)))
    return pattern is not None and any(map(pattern.fullmatch, names))


def _data_set(annotation: Annotation) -> str:
    """Runs stored in format 1 have only the name of the folder."""
    return annotation.data_set or annotation.set.partition("/")[0]


def _is_member(annotation: Annotation, key: str) -> bool:
    suite = named_suites()[key]
    if _data_set(annotation) != suite.set:
        return False
    members = _member_keys(key)
    return canonical_name(annotation.name) in members if members else annotation.name.startswith(suite.prefix)


@cache
def _member_keys(key: str) -> set[str]:
    return set(map(canonical_name, named_suites()[key].names))


@cache
def _tuning() -> dict[str, re.Pattern[str]]:
    """For each tracker, one regular expression for the shell-like patterns of all its groups."""
    table = shipped("suites/tuning")
    to_regex = str.maketrans({"{": "(?:", "}": ")", ",": "|", "*": ".*"})
    return {
        tracker: re.compile("|".join(" ".join(map(table["footage"].get, groups)).split()).translate(to_regex))
        for tracker, groups in table["trackers"].items()
    }
