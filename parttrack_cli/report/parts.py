"""The part of a report that comes from one outline, which a large folder keeps between reports."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from parttrack_cli import files
from parttrack_cli.evaluation.outlines import Outline
from parttrack_cli.evaluation.records import Request
from parttrack_cli.report.html import page
from parttrack_cli.report.renderer import recipe
from parttrack_cli.report.tables import benchmarks
from parttrack_cli.version import VERSION

FOLDER = "runs/.report"  # beside the runs, since a part holds frames and is not for publishing


@dataclass
class Shown:
    """One chapter's share of the files that all chapters have in common."""

    title: str  # the stored section's
    fragment: page.Fragment
    group: benchmarks.Group | None
    notes: list[str]


@dataclass
class Part:
    """All that the report has from one outline."""

    rows: dict[str, str]  # of runs.csv and results.csv
    damaged: list[str]
    chapters: list[Shown] = field(default_factory=list)
    recipes: dict[str, str] = field(default_factory=dict)  # by the name of each of its own files


def keep(outline: Outline, part: Part, ledger: files.Ledger) -> None:
    ledger.write(_name(outline), json.dumps(msgspec.to_builtins(part)), _stamp(outline))


def reusable(
    found: list[Outline], asked: Sequence[Request], ledger: files.Ledger
) -> tuple[dict[Outline, Part], list[Outline]]:
    """The kept parts that still hold, and the outlines whose rebuilding would cost more than the request."""
    others = [one for one in found if not any(map(one.answers, asked))]
    spare = sum(one.size for one in found) - sum(one.size for one in others)
    parts, deferred = {}, []
    for outline in sorted(others, key=lambda one: one.size):
        name = _name(outline)
        if (ledger.folder / name).exists() and ledger.keep([name], _stamp(outline)):
            part = msgspec.convert(json.loads((ledger.folder / name).read_bytes()), Part)
            if all(ledger.keep([file], made_from) for file, made_from in part.recipes.items()):
                parts[outline] = part
                continue
        if (spare := spare - outline.size) < 0:
            deferred.append(outline)
    return parts, deferred


def _name(outline: Outline) -> str:
    return f"{FOLDER}/{files.safe_name(outline.name)}.part"


def _stamp(outline: Outline) -> str:
    return recipe(outline.stamp, VERSION)
