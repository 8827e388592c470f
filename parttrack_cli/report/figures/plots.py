"""Decides what each of a section's plots shows, by its benchmark's rules. charts.py draws them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.wording import capital, counted, sentences, some
from parttrack_cli.files import safe_name
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.figures import charts, strips
from parttrack_cli.report.figures.layers import Scene, evenly
from parttrack_cli.report.figures.styles import Style, short
from parttrack_cli.report.renderer import PICTURES, Plot

MOST_TRACKERS = 16  # A plot shows no more, unless the user chooses them.

# Each curve's title, and the labels of its axes.
_CURVES = {
    "success": ("Success", "overlap threshold", "success rate"),
    "precision": ("Precision", "centre error threshold (px)", "precision"),
    "normalised_precision": ("Normalised precision", "normalised error threshold", "normalised precision"),
    "eao": ("Expected overlap", "length of the run (frames)", "expected overlap"),
    "precision_recall": ("Precision against recall", "recall", "precision"),
}


def overview(chapter: Chapter) -> list[Plot]:
    """Plot the benchmark's curves, and accuracy against speed."""
    rules = chapter.section.rules
    if rules.protocol == "longterm":
        plots = _curves(chapter, "precision_recall", "f_score")
    elif rules.protocol:
        across = "failures" if "failures" in rules.headline else "robustness"
        plots = _curves(chapter, "eao", "eao") + _scatter(chapter, f"accuracy_{across}", across, "accuracy")
    else:
        plots = _curves(chapter, "success", _lead(chapter)) + _curves(chapter, "precision", "precision")
        if "normalised_precision" in rules.headline:
            plots += _curves(chapter, "normalised_precision", "normalised_precision")
    if sum(total.seconds > 0 for total in chapter.totals.values()) > 1:
        plots += _scatter(chapter, "speed", "fps", rules.headline[0])
    return plots


def by_attribute(chapter: Chapter) -> list[Plot]:
    """Plot a radar chart of the attributes and, except under VOT's protocols, a success plot for each."""
    attributes = chapter.section.attributes
    plots = _radar(chapter) if len(attributes) > 2 else []
    for attribute in () if chapter.section.rules.protocol else attributes:
        name = f"{chapter.folder}/attributes/success_{safe_name(attribute)}"
        curves = _curves(chapter, "success", _lead(chapter), attribute)
        plots += [replace(plot, name=name, on_page=False) for plot in curves]
    return plots


def strip(chapter: Chapter, name: str, title: str, ids: list[str]) -> Plot:
    """Make a figure with a row of evenly spaced frames for each sequence."""
    rows, stills = [], []
    for sequence in ids:
        trackers, shown = chapter.pictured(sequence), evenly(np.arange(chapter.length(sequence)))
        rows.append(Scene.each(chapter.layers(sequence), shown, chapter.marked(trackers, sequence)))
        stills += [(chapter.section.records[sequence], row) for row in shown]
    caption = "Evenly spaced frames. The first tracker's parts are numbered, and its mask is tinted."
    draw = partial(strips.draw, rows, chapter.small_print(trackers, ids))
    return Plot(f"{PICTURES}/{name}", title, caption, draw, stills)


def _lead(chapter: Chapter) -> str:
    """Name the measure that sums up a success curve, or under VOT's protocols the main one."""
    headline = chapter.section.rules.headline
    return "auc" if "auc" in headline else headline[0]


def _curves(chapter: Chapter, name: str, measure: str, attribute: str = "") -> list[Plot]:
    """Plot a curve over all sequences, or those of an attribute. The legend ranks trackers by `measure`."""
    section, unit, has_dots = chapter.section, chapter.unit(measure), name == "precision_recall"
    title, across, up = _CURVES[name]
    totals, lines = _drawn(chapter, measure), []
    if not totals:
        return []
    if attribute:
        ids = section.attributes[attribute]
        totals = {tracker: section.total(tracker, ids) or totals[tracker] for tracker in totals}
        title = f"{title} with {short(attribute)} ({counted(len(ids), 'sequence')})"
    for tracker, total in sorted(totals.items(), key=lambda item: -item[1][measure]):
        if has_dots:
            x, y = total.curves["tracking_recall"] * unit, total.curves["tracking_precision"]
            dot: tuple[float, ...] = (total["recall"] * unit, total["precision"] * unit)
        else:
            x, y, dot = metrics.thresholds(section.rules)[name], total.curves[name], ()
        lines.append(charts.Line(_style(chapter, tracker, measure, total), x, y * unit, dot))
    percent = " (%)" if unit > 1 else ""
    texts = _texts(chapter, title, across + (percent if has_dots else ""), up + percent, totals, measure)
    window = section.rules.eao_window if name == "eao" else None
    caption = sentences(
        "EAO is the mean over the shaded lengths." if window else "",
        "A dot marks the confidence threshold with the best F-score." if has_dots else "",
    )
    draw = partial(charts.curves, lines, texts, (unit if has_dots else float(x[-1]), unit), window)
    return [Plot(f"{chapter.folder}/{name}", title if caption else f"{title} plot", caption, draw)]


def _radar(chapter: Chapter) -> list[Plot]:
    section, measure = chapter.section, _lead(chapter)
    totals, lines = _drawn(chapter, measure), []
    angles = np.linspace(0, 2 * np.pi, len(section.attributes), endpoint=False)
    for tracker, total in totals.items():
        means = np.array([section.mean(tracker, ids, measure) for ids in section.attributes.values()])
        style = _style(chapter, tracker, measure, total)
        lines.append(charts.Line(style, angles, means * chapter.unit(measure)))
    spokes = [f"{short(attribute)} ({len(ids)})" for attribute, ids in section.attributes.items()]
    title = f"{capital(chapter.measure_name(measure))} by attribute"
    draw = partial(charts.radar, lines, _texts(chapter, title, "", "", totals, measure), spokes)
    caption = "Each spoke has the number of its sequences. The folder attributes/ has their success plots."
    return [Plot(f"{chapter.folder}/attributes/radar", "Attributes", caption, draw)] if lines else []


def _scatter(chapter: Chapter, name: str, across: str, up: str) -> list[Plot]:
    """Plot the measure `up`, with its interval, against the measure `across`."""
    totals, bars, labels = _drawn(chapter, across, up), [], []
    for tracker, total in totals.items():
        x, y = total[across] * chapter.unit(across), total[up] * chapter.unit(up)
        ends = np.array(chapter.interval(tracker, up) if chapter.has_intervals else [math.nan] * 2)
        style = chapter.styles[tracker]._replace(name=short(str(chapter.tracker(tracker))))
        bars.append(charts.Line(style, np.full(2, x), ends * chapter.unit(up), (x, y)))
    for measure in (across, up):
        remark = " (fewer is better)" if chapter.section.rules.lower_is_better(measure) else ""
        labels.append(chapter.measure_name(measure) + (" (%)" if chapter.unit(measure) > 1 else remark))
    untimed = [tracker for tracker, total in chapter.totals.items() if math.isnan(total[across])]
    caption = sentences(
        "Bars are 95% intervals." if chapter.has_intervals else "",
        f"Left out, as they have no times: {some(untimed)}." if untimed else "",
    )
    title = f"Accuracy against {name.removeprefix('accuracy_')}"
    texts = _texts(chapter, title, labels[0], labels[1], totals)
    draw = partial(charts.scatter, bars, texts, chapter.unit(up), logarithmic=across == "fps")
    return [Plot(f"{chapter.folder}/{name}", title, caption, draw)] if bars else []


def _drawn(chapter: Chapter, *measures: str) -> dict[str, metrics.Score]:
    """Return the means of the trackers that have these measures; of many, only the foremost."""
    totals = {tracker: chapter.totals[tracker] for tracker in chapter.foremost if tracker in chapter.totals}
    known = [tracker for tracker in totals if not np.isnan([totals[tracker][key] for key in measures]).any()]
    drawn = known if chapter.presentation.trackers else known[:MOST_TRACKERS]
    return {tracker: totals[tracker] for tracker in drawn}


def _style(chapter: Chapter, tracker: str, measure: str, total: metrics.Score) -> Style:
    """Return a tracker's style, under a name that has its marks and its score."""
    name = f"{short(str(chapter.tracker(tracker)))} [{chapter.number(measure, total[measure])}]"
    return chapter.styles[tracker]._replace(name=name)


def _texts(
    chapter: Chapter, title: str, across: str, up: str, drawn: dict[str, metrics.Score], bracketed: str = ""
) -> charts.Texts:
    count = len(chapter.totals)
    note = sentences(
        f"In brackets, {chapter.measure_name(bracketed)}." if bracketed else "",
        f"From {chapter.coverage}.",
        f"{len(drawn)} of {count} trackers are shown." if len(drawn) < count else "",
        chapter.section.repeats_note,
        chapter.tuning_note(drawn, most=1),
    )
    share = chapter.share.replace(" ", "\xa0").replace("\xa0", " ", 1)  # It stays on one line.
    return charts.Texts(f"{title} on {short(chapter.benchmark)}{share}", across, up, note)
