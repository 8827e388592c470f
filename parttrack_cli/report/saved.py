"""Saves a large folder's finished chapters, so that `eval` need not rebuild those that it did not change."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from parttrack_cli import files
from parttrack_cli.evaluation.sections.outlines import Outline
from parttrack_cli.evaluation.storage.records import Request
from parttrack_cli.report.html import page
from parttrack_cli.report.renderer import recipe
from parttrack_cli.report.tables import benchmarks
from parttrack_cli.version import VERSION

FOLDER = "runs/.report"  # beside the runs, since a chapter holds frames and is not for publishing


@dataclass
class RenderedChapter:
    """One chapter's share of the files that all chapters have in common."""

    title: str  # the stored section's
    fragment: page.Fragment
    group: benchmarks.Group | None
    notes: list[str]


@dataclass
class Saved:
    """All that the report has from one outline, which is one request's sections."""

    rows: dict[str, str]  # of runs.csv and results.csv
    damaged: list[str]
    chapters: list[RenderedChapter] = field(default_factory=list)
    recipes: dict[str, str] = field(default_factory=dict)  # by the name of each of its own files


def keep(outline: Outline, saved: Saved, ledger: files.Ledger) -> None:
    ledger.write(_name(outline), json.dumps(msgspec.to_builtins(saved)), _stamp(outline))


def reusable(
    found: list[Outline], asked: Sequence[Request], ledger: files.Ledger
) -> tuple[dict[Outline, Saved], list[Outline]]:
    """What was saved and still holds, and the outlines whose rebuilding would cost more than the request."""
    others = [one for one in found if not any(map(one.answers, asked))]
    spare = sum(one.size for one in found) - sum(one.size for one in others)
    by_outline, deferred = {}, []
    for outline in sorted(others, key=lambda one: one.size):
        name = _name(outline)
        if (ledger.folder / name).exists() and ledger.keep([name], _stamp(outline)):
            saved = msgspec.convert(json.loads((ledger.folder / name).read_bytes()), Saved)
            if all(ledger.keep([file], made_from) for file, made_from in saved.recipes.items()):
                by_outline[outline] = saved
                continue
        if (spare := spare - outline.size) < 0:
            deferred.append(outline)
    return by_outline, deferred


def _name(outline: Outline) -> str:
    return f"{FOLDER}/{files.safe_name(outline.name)}.part"


def _stamp(outline: Outline) -> str:
    return recipe(outline.stamp, VERSION)
