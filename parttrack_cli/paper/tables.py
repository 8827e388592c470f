"""The paper's tables from our runs, and our figures beside those that it prints."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.paper import published
from parttrack_cli.paper.published import THIRTEEN
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.table import SEQUENCE, TRACKER, Column, Name, Number, Table, ranked

# The paper's measures with their titles, the number of each one's table, and the decimals that it prints.
MEASURES = {"overlap": "overlap", "centre_error": "centre error (px)", "success": "success rate"}
TABLE_OF = {"overlap": 1, "centre_error": 3, "success": 4}
DIGITS = {"overlap": 2, "centre_error": 1, "success": 2}
AVERAGE = Name("Average")


def main_table(chapter: Chapter, measure: str) -> Table:
    """Make Table 1, 3 or 4, with a row for each of the thirteen sequences."""
    section, number, rows = chapter.section, TABLE_OF[measure], []
    for name, sequence in (*THIRTEEN.items(), ("Average", "")):
        numbers = [_with_deviations(chapter, measure, tracker, sequence) for tracker in section.versions]
        rows.append([chapter.sequences.get(sequence, name), *ranked(numbers, measure == "centre_error")])
    meaning = f"Mean{' ± deviation' if chapter.presentation.intervals else ''} over the labelled frames"
    meaning = "The share of labelled frames with overlap above 0.5" if measure == "success" else meaning
    caption = sentences(
        f"Our runs on {len(section.ids)} of the paper's {len(THIRTEEN)} sequences.",
        f"{meaning}; the best is in bold.",
        "Scores are percentages." if chapter.unit(measure) > 1 else "",
        _remarks(section),
        chapter.stand_ins_note(),
        chapter.tuning_note(),
    )
    records = [*map(section.records.get, THIRTEEN.values()), None]
    csv_only = {
        "source": [record and record.origin for record in records],
        "stand_in": [record and record.stand_in for record in records],
    }
    cells = pd.DataFrame(rows, columns=[SEQUENCE, *chapter.columns(section.versions)])
    title = f"Table {number}: {MEASURES[measure]}"
    return Table(f"table{number}_{measure}", title, caption, cells, footer=1, csv_only=csv_only)


def _with_deviations(chapter: Chapter, measure: str, tracker: str, sequence: str) -> Number:
    """Return the mean on a sequence, or without one on all, with its deviations over frames and repeats."""
    section, ids = chapter.section, [sequence] if sequence else chapter.section.ids
    values = [math.nan] * 3
    if total := section.total(tracker, ids):
        repeats = np.mean([[run.score[measure] for run in section.runs[tracker, own]] for own in ids], axis=0)
        # A success rate is a mean of ones and zeros, so its deviation follows from it.
        is_rate = measure == "success"
        deviation = np.sqrt(repeats * (1 - repeats)).mean() if is_rate else total[f"{measure}_sd"]
        values = [total[measure], deviation if sequence else math.nan, pd.Series(repeats).std()]
    mean, sd, sd_runs = (chapter.number(measure, value, DIGITS[measure]) for value in values)
    extras = {"sd": sd.value} | ({"sd_runs": sd_runs.value} if max(section.repeats.values()) > 1 else {})
    is_shown = chapter.presentation.intervals and measure != "success" and not math.isnan(sd.value)
    return replace(mean, remark=f"± {sd}" if is_shown else "", extras=extras)


def challenges(chapter: Chapter) -> Table:
    """Make Table 2, with our means for each of its challenges."""
    section, rows, names = chapter.section, [], []
    for measure, digits in DIGITS.items():
        for challenge, members in published.PRINTED["challenges"].items():
            found = [name for name in members if THIRTEEN[name] in section.ids]
            numbers = chapter.means(measure, section.versions, [THIRTEEN[name] for name in found], digits)
            rows.append([challenge, MEASURES[measure], f"{len(found)} of {len(members)}", *numbers])
            names.append(" ".join(found))
    caption = sentences(
        "Means of our runs over the sequences that the paper lists for each challenge.",
        "Overlap and success are percentages." if chapter.presentation.percent else "",
        _remarks(section),
        chapter.tuning_note(),
    )
    columns = map(Column, ("challenge", "measure", "available"), ("Challenge", "Measure", "Sequences"))
    cells = pd.DataFrame(rows, columns=[*columns, *chapter.columns(section.versions)])
    title = "Table 2: results by challenge"
    return Table("table2_challenges", title, caption, cells, csv_only={"sequences": names})


def comparison(chapter: Chapter) -> Iterator[Table]:
    """Yield ours beside the paper's: the averages, a grid for each of its tables, and a list of all cells."""
    section, heading = chapter.section, "Ours against the paper's"
    trackers = [tracker for tracker in published.columns() if tracker in section.trackers]
    if not trackers:
        return
    remarks = sentences(_left_out(section), parts_note(section), section.repeats_note, _older_note(chapter))
    tuning = chapter.tuning_note(trackers)
    sides = {"ours": "ours", "paper": "the paper's", "difference": "difference"}

    cells = pd.DataFrame({TRACKER: map(chapter.tracker, trackers)})
    for measure, digits in DIGITS.items():
        finer = digits if measure == "centre_error" else digits + 1
        columns = [Column(name, side, MEASURES[measure]) for name, side in sides.items()]
        cells[columns] = [_both_sides(section, measure, tracker, AVERAGE, finer) for tracker in trackers]
    scope = f"Both sides are averaged over the same {counted(len(section.ids), 'sequence')}."
    meaning = "The paper's figures are those that Yao et al. print; the difference is ours minus theirs."
    caption = sentences(scope, meaning, remarks, tuning)
    yield Table("comparison", f"{heading}: averages", caption, cells, formats=("md", "html"))

    notes = sentences(f"{capital(chapter.coverage)}.", remarks, chapter.stand_ins_note(), tuning)
    sequences = [*(replace(name, tuned=False) for name in chapter.sequences.values()), AVERAGE]
    rows, stand_ins = [], []
    for measure, number in TABLE_OF.items():
        grid = {sequence: list[object]([sequence]) for sequence in sequences}
        for sequence, tracker in product(sequences, trackers):
            ours, theirs, difference = _both_sides(section, measure, tracker, sequence, DIGITS[measure])
            grid[sequence].append(replace(ours, remark=f"({theirs})" if str(theirs) else ""))
            if not math.isnan(ours.value):
                rows.append([f"Table {number}", measure, sequence, tracker, ours, theirs, difference])
                stand_ins.append(sequence.stand_in if sequence.id else "")
        cells = pd.DataFrame(grid.values(), columns=[SEQUENCE, *chapter.columns(trackers)])
        title = f"{heading} Table {number}: {MEASURES[measure]}"
        caption = f"Ours, and in brackets the paper's. {notes}"
        yield Table("comparison", title, caption, cells, footer=1, formats=("md", "html"), folded=True)

    columns = [Column("table", "Table"), Column("measure", "Measure"), SEQUENCE, TRACKER]
    cells = pd.DataFrame(rows, columns=[*columns, *map(Column, sides, sides.values())])
    title, caption = f"{heading}: every cell", f"The difference is ours minus the paper's. {notes}"
    yield Table("comparison", title, caption, cells, 0, {"stand_in": stand_ins}, ("csv", "html"), folded=True)


def _both_sides(section: Section, measure: str, tracker: str, sequence: Name, digits: int) -> list[Number]:
    """Return our figure, the paper's and their difference, on one sequence or on AVERAGE."""
    ids = [sequence.id] if sequence.id else section.ids
    printed = [published.figures(tracker, own.partition("/")[2]).get(measure, math.nan) for own in ids]
    ours, theirs = section.mean(tracker, ids, measure), float(np.mean(printed))
    return [Number(ours, digits), Number(theirs, digits), Number(ours - theirs, digits, signed=True)]


def variants(
    chapter: Chapter, experiment: str, names: dict[str, str], ids: list[str], name: str, title: str, note: str
) -> Table:
    """Tabulate an `experiment` of printed.toml. `names` says what each of its trackers is called there."""
    rows, sequences = [], [replace(chapter.sequences[sequence], tuned=False) for sequence in ids]
    for sequence in (*sequences, AVERAGE):
        over = [sequence.id] if sequence.id else ids
        ours = [chapter.means(measure, names, over, digits) for measure, digits in DIGITS.items()]
        for tracker, *numbers in zip(names, *ours, strict=True):
            values = published.PRINTED[experiment][tracker].get(sequence.text, [math.nan] * 3)
            theirs = [Number(value, number.digits) for value, number in zip(values, numbers, strict=True)]
            rows.append([sequence, replace(chapter.tracker(tracker), text=names[tracker]), *numbers, *theirs])
    columns = [SEQUENCE, Column("variant", "Variant")]
    for prefix, group in (("", "Ours"), ("paper_", "The paper's")):
        columns += [Column(prefix + measure, heading, group) for measure, heading in MEASURES.items()]
    stand_ins = chapter.stand_ins_note() if any(sequence.stand_in for sequence in sequences) else ""
    scope = f"On {len(ids)} of the paper's {len(THIRTEEN)} sequences."
    caption = sentences(scope, note, _older_note(chapter), stand_ins, chapter.tuning_note(names))
    csv_only = {"tracker": list(names) * (len(ids) + 1)}
    return Table(name, title, caption, pd.DataFrame(rows, columns=columns), len(names), csv_only)


def parts_note(section: Section) -> str:
    """Say which of our trackers have parts on the sequences where the paper's has none, and which do not."""
    names = [name for name in published.PRINTED["without_parts"] if THIRTEEN[name] in section.records]
    ids = [THIRTEEN[name] for name in names]
    with_parts, without = list[str](), list[str]()
    for tracker in section.trackers:
        runs = [section.runs[cell][0] for cell in product([tracker], ids) if cell in section.runs]
        if runs and section.versions[tracker].setup.tracker in (published.TRACKER, published.AS_PAPER):
            has_parts = any(run.load().passes[0].parts is not None for run in runs)
            (with_parts if has_parts else without).append(tracker)
    like_for_like = "which is the one to compare with the paper and its baselines"
    return sentences(
        f"The paper's tracker runs without parts on {', '.join(names)}." if with_parts or without else "",
        f"So does {some(without)}, {like_for_like}." if without else "",
        f"{some(with_parts)} has parts there, which departs from the paper." if with_parts else "",
    )


def _older_note(chapter: Chapter) -> str:
    """Say which bare names stand for another version here than elsewhere."""
    names, versions = chapter.presentation.results.names, chapter.section.versions.values()
    return " ".join(f"Here {own.label} is {own.numbered}." for own in versions if names.of(own) != own.label)


def _left_out(section: Section) -> str:
    missing = [name for name, sequence in THIRTEEN.items() if sequence not in section.ids]
    return f"Left out of every average: {', '.join(missing)}." if missing else ""


def _remarks(section: Section) -> str:
    single = "Each figure is one run, so close averages may swap with the seed or start."
    repeats = section.repeats_note or single
    return sentences(parts_note(section), repeats, versions_note(section.versions), _left_out(section))
