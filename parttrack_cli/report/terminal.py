"""Results for the terminal, as aligned text or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from parttrack_cli.datasets.suites import tuned_on
from parttrack_cli.evaluation.metrics import Score, rules_of, statistics
from parttrack_cli.evaluation.metrics.rules import Rules, measure_name
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.trackers.names import text_of

if TYPE_CHECKING:  # `run` starts without pandas.
    from parttrack_cli.evaluation.comparison import Comparison
    from parttrack_cli.evaluation.section import Section

DECIMALS = {"centre_error": 1, "failures": 1, "fps": 0}


def table(rows: Iterable[Iterable[str]], left: int = 1) -> str:
    """Align the first `left` columns to the left, and the others to the right."""
    cells = [list(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    line = "  ".join(f"{{:{'<' if index < left else '>'}{width}}}" for index, width in enumerate(widths))
    return "\n".join(line.format(*row).rstrip() for row in cells)


def number(value: float | None, measure: str = "") -> str:
    """Spell a value with as many decimals as suit the measure, or as "-" if there is none."""
    return "-" if value is None or math.isnan(value) else f"{value:.{DECIMALS.get(measure, 3)}f}"


def as_json(value: Any) -> str:
    """Write strict JSON, in which NaN and infinity become null."""
    loose = json.dumps(value, default=lambda scalar: scalar.item())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), separators=(",", ":"))


def run_text(tracker: str, run: Run, score: Score, printed: Mapping[str, float]) -> str:
    """Return what `run` prints: its figures, beside any that a paper has `printed`, by measure."""
    record, rules = run.source, rules_of(run)
    origin = record.origin + (f", a stand-in for the paper's {record.alias}" if record.stand_in else "")
    origin += f", resized by {record.scale:g} (so are pixel errors)" if record.scale != 1 else ""
    measures = ["jf", "j", "f"] if score.mask_overlap and rules.outlines else []
    rows = [["", "ours", "the paper's"]]
    for measure in (*measures, "overlap", "centre_error", "success", "auc", "precision", "fps"):
        theirs = f"{printed[measure]:g}" if measure in printed else "-"
        rows.append([measure_name(measure, rules), number(score[measure], measure), theirs])
    start = "mask" if record.first_mask else "box alone"
    lines = [
        f"{tracker} on {origin}",
        f"{len(record.annotation.truth)} frames, {score.frames} scored by {rules_text(rules)}",
        "\n" + table(row if printed else row[:2] for row in rows),
        f"Started from the first {start}." if record.annotation.masks else "",
        "Overlap is that of the masks." if score.mask_overlap else "",
        f"{tracker} was tuned on this footage." if tuned_on(run.setup.tracker, record.annotation) else "",
    ]
    return "".join(f"{line}\n" for line in lines if line)


def section_text(section: "Section", swept: Sequence[str] = ()) -> str:
    """Tabulate the trackers' means, the best first, and the notes. Each setting in `swept` gets a column."""
    rules = section.rules
    lines = [f"{section.title}: {section.coverage}, by {rules_text(rules)}", f"({rules.summary})"]
    if any(total.frames for total in section.totals.values()):
        lead, *others = (*rules.headline, "fps")
        names = [measure_name(measure, rules) for measure in (lead, *others)]
        rows = [["tracker", *swept, names[0], "95% interval", *names[1:]]]
        for tracker, total in section.totals.items():
            low, high = statistics.interval(section.scores(tracker), lead)
            span = "-" if math.isnan(low) else f"{number(low)} to {number(high)}"
            settings = section.versions[tracker].setup.overrides
            values = [text_of(settings[key]) if key in settings else "-" for key in swept]
            rows.append([tracker, *values, number(total[lead]), span, *(number(total[m], m) for m in others)])
        lines += ["", table(rows), ""]
    if stand_ins := [f"{own.alias} ({own.origin})" for own in section.records.values() if own.stand_in]:
        lines.append(f"Stand-ins: {', '.join(stand_ins)}")
    return "\n".join(lines + section.notes).rstrip()


def section_json(section: "Section", swept: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe each tracker that has all its runs, in the order asked, or in a sweep the best first."""
    return [
        {
            "tracker": tracker,
            "version": section.versions[tracker].numbered,
            "settings": section.versions[tracker].setup.overrides,
            "suite": section.name,
            "protocol": section.protocol,
            "rules": section.rules.title,
            **section.totals[tracker].summary(),
            "intervals": {m: statistics.interval(section.scores(tracker), m) for m in section.rules.headline},
            "repeats": section.repeats[tracker],
            "sequences": len(section.ids),
            "benchmark": section.benchmark.title if section.benchmark else None,
            "benchmark_sequences": section.size,
            "missing": list(section.experiment.missing),
            "tuned_on": [section.names[sequence] for sequence in section.tuned.get(tracker, ())],
        }
        for tracker in (section.totals if swept else section.complete)
    ]


def comparison_text(comparison: "Comparison") -> str:
    """Return what `compare` prints: its verdict, and each sequence, the one that got worst first."""
    rows = [["sequence", comparison.old, comparison.new, "difference", "behind on frames"]]
    for name, old, new, difference, behind in comparison.table.itertuples(index=False):
        rows.append([name, number(old), number(new), f"{difference:+z.3f}", spans_text(behind)])
    return "\n".join([*comparison.lines, "", table(rows)])


def spans_text(spans: list[tuple[int, int]]) -> str:
    """Spell stretches of frames as `draw --seq NAME:FRAMES` takes them."""
    return ",".join(f"{first}-{last}" for first, last in spans)


def rules_text(rules: Rules) -> str:
    return "the plain rules" if rules.title == "plain" else f"the rules of {rules.title}"
