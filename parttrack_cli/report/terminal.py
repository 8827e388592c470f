"""Results for the terminal, as aligned text or as JSON."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.measures.rules import LOWER_IS_BETTER, measure_name
from parttrack_cli.evaluation.metrics import Score, rules_of
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.records import Run
from parttrack_cli.evaluation.sections import Section

DECIMALS = {"centre_error": 1, "failures": 1, "fps": 0}


def table(rows: Iterable[Iterable[str]], left: int = 1) -> str:
    """The first `left` columns are aligned to the left, and the others to the right."""
    cells = [list(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def number(value: float | None, measure: str = "") -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.{DECIMALS.get(measure, 3)}f}"


def as_json(value: Any) -> str:
    """NaN becomes null."""
    return msgspec.json.encode(value, enc_hook=lambda scalar: scalar.item()).decode()


def measures(score: Score) -> dict[str, Any]:
    named = {name: value for name, value in score.measures.items() if not name.endswith("_sd")}
    return named | {"fps": score["fps"], "frames": score.frames}


def run_text(run: Run, score: Score) -> str:
    source, rules = run.source, rules_of(run)
    origin = f"{source.annotation.set}/{source.annotation.name}"
    origin += f", a stand-in for the paper's {source.alias}" if source.stand_in else ""
    origin += f", resized by {source.scale:g} (so are pixel errors)" if source.scale != 1 else ""
    shown = ("overlap", "centre_error", "success", "auc", "precision", "fps")
    rows = [["", "ours"], *([measure_name(name, rules), number(score[name], name)] for name in shown)]
    printed = [published.figure(name, run.setup.label, source.alias) for name in shown]
    if any(value is not None for value in printed):
        for row, cell in zip(
            rows, ["the paper's", *("-" if v is None else f"{v:g}" for v in printed)], strict=True
        ):
            row.append(cell)
    return (
        f"{run.setup.label} on {origin}\n"
        f"{len(source.annotation.truth)} frames, {score.frames} scored by the rules of {rules.title}\n\n"
        f"{table(rows)}\n"
    )


def section_text(section: Section) -> str:
    rules, count = section.rules, len(section.sources)
    lines = [
        f"{section.title}: {count} sequence{'s' * (count != 1)}, by the rules of {rules.title}",
        f"({rules.summary})",
    ]
    totals = {label: statistics.over_sequences(section.scores(label)) for label in section.complete}
    if totals and not any(total.frames for total in totals.values()):
        lines.append("Nothing to score, as the truth is not public. `parttrack export` writes a submission.")
    elif totals:
        lead, *others = (*rules.headline, "fps")
        rows = [
            ["tracker", measure_name(lead, rules), "95% interval", *(measure_name(m, rules) for m in others)]
        ]
        for label in sorted(
            totals, key=lambda label: totals[label][lead], reverse=lead not in LOWER_IS_BETTER
        ):
            low, high = statistics.interval(section.scores(label), lead)
            span = "-" if math.isnan(low) else f"{number(low)} to {number(high)}"
            rows.append(
                [label, number(totals[label][lead]), span, *(number(totals[label][m], m) for m in others)]
            )
        lines += ["", table(rows), ""]
    if stand_ins := [
        f"{s.alias} ({s.annotation.set}/{s.annotation.name})" for s in section.sources.values() if s.stand_in
    ]:
        lines.append(f"Stand-ins: {', '.join(stand_ins)}")
    if section.listing.missing:
        lines.append(f"Missing, and left out of every mean: {_some(list(section.listing.missing))}")
    if partial := [
        label for label in section.trackers if label not in (*section.complete, published.LABELLED_PARTS)
    ]:
        lines.append(f"No mean, as they lack runs on some sequences: {', '.join(partial)}")
    return "\n".join(lines + section.notes).rstrip()


def section_json(section: Section) -> list[dict[str, Any]]:
    """An object for each tracker that has all its runs."""
    return [
        {
            "tracker": label,
            "suite": section.listing.name,
            "protocol": section.listing.protocol,
            "rules": section.rules.title,
            **measures(statistics.over_sequences(section.scores(label))),
            "intervals": {m: statistics.interval(section.scores(label), m) for m in section.rules.headline},
            "sequences": len(section.sources),
            "missing": list(section.listing.missing),
        }
        for label in section.complete
    ]


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
