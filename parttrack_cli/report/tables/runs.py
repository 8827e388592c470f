"""results.csv, with a row for each run, and runs.csv, with a row for each run of each section."""

import pandas as pd

from parttrack_cli.evaluation.results import MEASURES, table_of
from parttrack_cli.evaluation.section import Section
from parttrack_cli.report.tables.writers import csv_number, csv_text

_BY_SECTION = [
    "section", "protocol", "rules", "tracker", "sequence", "source", "stand_in", "variant",
    "seed", "shift_x", "shift_y", "scale", "frames", *MEASURES[:11], "fps",
    "tracker_version", "sequence_fingerprint", "package_version", *MEASURES[11:],
]  # fmt: skip


def as_files(sections: list[Section]) -> dict[str, str]:
    """Return the text of the two files, by their names."""
    counted = [
        section.table.assign(
            section=section.title,
            sequence=section.table.key.map(section.names),
            variant=section.table["repeat"],
        ).query("counts")
        for section in sections
        if len(section.table)
    ]
    by_section = pd.concat(counted)[_BY_SECTION] if counted else pd.DataFrame(columns=_BY_SECTION)
    return {"results.csv": _as_csv(table_of(sections)), "runs.csv": _as_csv(by_section)}


def _as_csv(table: pd.DataFrame) -> str:
    texts = {
        column: table[column].map(csv_text) for column in table.select_dtypes(exclude=["number", "bool"])
    }
    return str(table.assign(**texts).to_csv(index=False, float_format=csv_number, lineterminator="\n"))
