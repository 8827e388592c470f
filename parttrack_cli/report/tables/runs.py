"""runs.csv: a row for each run of each section."""

import math

from parttrack_cli.evaluation.sections import Section
from parttrack_cli.report.document import Column, Entry, Number, Table
from parttrack_cli.report.figures import series

_MEASURES = (
    "overlap", "overlap_sd", "centre_error", "centre_error_sd", "success", "success_75", "auc", "precision",
    "normalised_precision", "accuracy", "failures",
)  # fmt: skip
_COLUMNS = (
    "section", "protocol", "rules", "tracker", "sequence", "source", "stand_in", "variant",
    "seed", "shift_x", "shift_y", "scale", "frames", *_MEASURES, "fps",
    "tracker_version", "sequence_fingerprint", "package_version",
)  # fmt: skip


def runs_table(sections: list[Section]) -> Table:
    rows: list[list[Entry]] = []
    for section in sections:
        for key, name in series.names(section).items():
            for cell in series.cells_on(section, key).values():
                for run, score in zip(cell.runs, cell.scores, strict=True):
                    source = run.source
                    measures = (score.measures.get(measure, math.nan) for measure in _MEASURES)
                    rows.append(
                        [
                            *(section.title, run.protocol, section.rules.title, run.setup.label, name),
                            *(series.origin(source), str(source.stand_in), run.variant),
                            *map(
                                Number,
                                (run.seed, *run.shift, source.scale, score.frames, *measures, score["fps"]),
                            ),
                            *(run.setup.version, source.fingerprint or "", run.package_version),
                        ]
                    )
    return Table("runs", "Every run", "", [Column(key, key) for key in _COLUMNS], rows, formats=("csv",))
