"""The plots that every section gets, by its benchmark's rules."""

import math
from functools import partial

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.evaluation.wording import capital, sentences, some
from parttrack_cli.report.document import TUNED, Plot, folder_of
from parttrack_cli.report.figures import charts
from parttrack_cli.report.figures.style import Pen, short
from parttrack_cli.report.summary import Summary

MOST = 16  # trackers in a plot, unless the user chooses them

_AXES = {
    "success": ("overlap threshold", "success rate"),
    "precision": ("centre error threshold (px)", "precision"),
    "normalised_precision": ("normalised centre error threshold", "normalised precision"),
    "eao": ("length of the run (frames)", "expected overlap"),
    "precision_recall": ("recall", "precision"),
}


def overview(summary: Summary) -> list[Plot]:
    rules = summary.section.rules
    if rules.protocol == "longterm":
        plots = [_curves(summary, "precision_recall", "f_score", "Precision against recall")]
    elif rules.protocol:
        across = "failures" if "failures" in rules.headline else "robustness"
        plots = [
            _curves(summary, "eao", "eao", "Expected overlap"),
            _scatter(summary, f"accuracy_{across}", f"Accuracy against {across}", across, "accuracy"),
        ]
    else:
        scored_by = {"success": "auc" if "auc" in rules.headline else "overlap", "precision": "precision"}
        if "normalised_precision" in rules.headline:
            scored_by["normalised_precision"] = "normalised_precision"
        plots = [
            _curves(summary, curve, by, capital(curve.replace("_", " "))) for curve, by in scored_by.items()
        ]
    if sum(total.seconds > 0 for total in summary.totals.values()) > 1:
        plots.append(_scatter(summary, "speed", "Accuracy against speed", "fps", rules.headline[0]))
    return [plot for plot in plots if plot]


def _curves(summary: Summary, name: str, measure: str, title: str) -> Plot | None:
    """The legend ranks the trackers by `measure`."""
    rules, unit = summary.section.rules, summary.unit(measure)
    totals = _drawn(summary, measure)
    lines, dots = [], []
    for label, total in sorted(totals.items(), key=lambda item: -item[1][measure]):
        pen = _pen(summary, label)
        if name == "precision_recall":
            x, y = total.curves["tracking_recall"] * unit, total.curves["tracking_precision"]
            dots.append((total["recall"] * unit, total["precision"] * unit))
        else:
            x, y = metrics.thresholds(rules)[name], total.curves[name]
        lines.append(charts.Line(pen, x, y * unit, f" [{summary.number(measure, total[measure])}]"))
    if not lines:
        return None
    percent = " (%)" if unit > 1 else ""
    across, up = _AXES[name]
    texts = _texts(summary, title, across + (percent if dots else ""), up + percent, totals)
    window = rules.eao_window if name == "eao" else None
    caption = sentences(
        "EAO is the mean over the shaded lengths." if window else "",
        "A dot marks the confidence threshold with the best F-score." if dots else "",
    )
    end = unit if dots else float(lines[0].x[-1])
    draw = partial(charts.curves, lines, texts, summary.measure(measure), (end, unit), window, dots)
    return Plot(f"{folder_of(summary.section)}/{name}", title if caption else f"{title} plot", caption, draw)


def _scatter(summary: Summary, name: str, title: str, across: str, up: str) -> Plot | None:
    totals, rules = _drawn(summary, across, up), summary.section.rules
    if not totals:
        return None
    points = []
    for label, total in totals.items():
        span = summary.interval(label, up) if summary.has_intervals else (math.nan, math.nan)
        heights = (height * summary.unit(up) for height in (total[up], *span))
        points.append(charts.Point(_pen(summary, label), total[across] * summary.unit(across), *heights))

    def axis(measure: str) -> str:
        remark = " (fewer is better)" if rules.lower_is_better(measure) else ""
        return summary.measure(measure) + (" (%)" if summary.unit(measure) > 1 else remark)

    untimed = [label for label, total in summary.totals.items() if math.isnan(total[across])]
    caption = sentences(
        "Bars are 95% intervals." if summary.has_intervals else "",
        f"Left out, as they have no times: {some(untimed)}." if untimed else "",
    )
    texts = _texts(summary, title, axis(across), axis(up), totals)
    draw = partial(charts.scatter, points, texts, summary.unit(up), across == "fps")
    return Plot(f"{folder_of(summary.section)}/{name}", title, caption, draw)


def _drawn(summary: Summary, *measures: str) -> dict[str, Score]:
    """The trackers that have these measures; of many, the foremost."""
    totals = {label: summary.totals[label] for label in summary.foremost() if label in summary.totals}
    labels = [label for label in totals if not any(math.isnan(totals[label][one]) for one in measures)]
    return {label: totals[label] for label in (labels if summary.presentation.trackers else labels[:MOST])}


def _pen(summary: Summary, label: str) -> Pen:
    return summary.pens[label]._replace(label=label + (TUNED if label in summary.section.tuned else ""))


def _texts(summary: Summary, title: str, across: str, up: str, drawn: dict[str, Score]) -> charts.Texts:
    count = len(summary.totals)
    note = sentences(
        f"{summary.coverage}.",
        f"{len(drawn)} of {count} trackers are shown." if len(drawn) < count else "",
        summary.section.repeats_note,
        summary.tuning(drawn, most=1),
    )
    share = summary.share and " " + summary.share.strip().replace(" ", "\xa0")  # stays on one line
    return charts.Texts(
        f"{title} on {short(summary.title.removesuffix(summary.share))}{share}", across, up, note
    )
