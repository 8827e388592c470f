"""Decides what a section's part of the report holds, and in which order."""

from parttrack_cli.evaluation.sections import Section
from parttrack_cli.files import safe_name
from parttrack_cli.report.document import Chapter, Plot, Table
from parttrack_cli.report.figures import series
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.paper import ablations, comparison, tables
from parttrack_cli.report.paper.figures import Figures
from parttrack_cli.report.summary import Benchmark

SECTIONS = "sections"


def chapter(whole: Section, pens: Pens) -> Chapter:
    folder = f"{SECTIONS}/{safe_name(whole.listing.name)}-{whole.listing.protocol}"
    labels = tables.main_trackers(whole) if whole.is_paper else whole.trackers
    section = series.narrowed(whole, labels)
    benchmark = Benchmark(section, folder, pens)
    unscored = [key for key in section.sources if not _has_scores(section, key)]
    notes = _notes(section, unscored)
    items: list[Table | Plot] = []
    if len(unscored) < len(section.sources):
        items += benchmark.overview()
        if section.is_paper:
            others = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
            items = [
                *_paper(section, labels, Figures(whole, pens)),
                *items,
                *map(benchmark.by_sequence, others),
            ]
        else:
            items += [*benchmark.by_attribute(), *map(benchmark.by_sequence, section.rules.headline)]
    return Chapter(section, folder, benchmark.scope, notes, items)


def _paper(section: Section, labels: list[str], figures: Figures) -> list[Table | Plot]:
    keys = [key for key in tables.thirteen().values() if key in section.sources]
    return [
        *(tables.main_table(section, labels, measure) for measure in tables.MEASURES),
        tables.challenges(section, labels),
        *comparison.tables(section),
        figures.over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error", labels, keys),
        figures.over_time("fig17_overlap", "Supplement, Fig. 17", "overlap", labels, keys),
        *figures.strips(section),
        *ablations.parts(figures),
        *ablations.initialisation(figures),
        *ablations.training(figures),
        *figures.weights(),
    ]


def _has_scores(section: Section, key: str) -> bool:
    return any(cell.score.frames for cell in series.cells_on(section, key).values())


def _notes(section: Section, unscored: list[str]) -> list[str]:
    """All that is left out of the section's means."""
    listing, names = section.listing, series.names(section)
    notes = []
    if listing.missing:
        notes.append(f"Missing, and left out of every mean: {', '.join(listing.missing)}.")
    if absent := [key.partition("/")[2] for key in listing.sequences if key not in section.sources]:
        notes.append(f"No runs, and so left out of every mean: {', '.join(absent)}.")
    if len(unscored) == len(names):
        notes.append(
            f"Nothing to score for {', '.join(section.trackers)}, as no frame after the start has a box "
            "to score against. For a test set, `parttrack export` writes a submission."
        )
    elif unscored:
        notes.append(f"Nothing to score on {', '.join(names[key].text for key in unscored)}.")
    for label in dict.fromkeys([*listing.trackers, *section.trackers]):
        lacking = [name.text for key, name in names.items() if (label, key) not in section.cells]
        if lacking:
            where = "any sequence" if len(lacking) == len(names) else ", ".join(lacking)
            notes.append(f"{label} has no mean, as it has no run on {where}.")
    return notes + _other_lengths(section) + [f"{note}." for note in section.notes]


def _other_lengths(section: Section) -> list[str]:
    """Imported boxes that were scored on other frames than the sequence's own."""
    notes = []
    for key, name in series.names(section).items():
        rows = len(section.sources[key].annotation.truth)
        by_length: dict[int, list[str]] = {}
        for label, cell in series.cells_on(section, key).items():
            for count in {len(run.passes[0].boxes) for run in cell.runs if run.protocol == "ope"} - {rows}:
                by_length.setdefault(count, []).append(label)
        for count, labels in sorted(by_length.items()):
            notes.append(f"{name.text} is scored on {count} frames, not {rows}, for {', '.join(labels)}.")
    return notes
