"""results.csv, with a row for each run, and runs.csv, with a row for each run of each section."""

from collections.abc import Iterable
from typing import Any

from parttrack_cli.evaluation.results import COLUMNS, MEASURES, row_of
from parttrack_cli.evaluation.sections.section import Section
from parttrack_cli.report.document import Column, Entry, Number, Table

# Programs may read runs.csv by position, so later measures come last.
_FIRST, _LATER = MEASURES[: MEASURES.index("robustness")], MEASURES[MEASURES.index("robustness") :]
_BY_SECTION = (
    "section", "protocol", "rules", "tracker", "sequence", "source", "stand_in", "variant",
    "seed", "shift_x", "shift_y", "scale", "frames", *_FIRST, "fps",
    "tracker_version", "sequence_fingerprint", "package_version", *_LATER,
)  # fmt: skip


def results_table(sections: list[Section]) -> Table:
    """The rows of `load_results`."""
    return _table("results", COLUMNS, (row_of(run) for section in sections for run in section.owned))


def runs_table(sections: list[Section]) -> Table:
    """The runs behind each section's tables."""
    rows = (
        row_of(run) | {"section": section.title, "sequence": section.names[key], "variant": run.variant}
        for section in sections
        for key in section.sources
        for cell in section.cells_on(key).values()
        for run in cell.scored
    )
    return _table("runs", _BY_SECTION, rows)


def _table(name: str, columns: tuple[str, ...], rows: Iterable[dict[str, Any]]) -> Table:
    cells = [[_entry(row[column]) for column in columns] for row in rows]
    return Table(name, "Every run", "", [Column(key, key) for key in columns], cells, formats=("csv",))


def _entry(value: Any) -> Entry:
    return str(value) if isinstance(value, str | bool) else Number(value)
