"""Decides what a section's part of the report holds, and in which order. paper/ has the paper's."""

from parttrack_cli.evaluation.sections import Section
from parttrack_cli.report.document import Chapter
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.summary import Summary


def chapter(section: Section, pens: Pens) -> Chapter:
    summary = Summary(section, pens)
    made = Chapter(section, pens, section.title, summary.scope, [])
    if made.has_scores:
        by_sequence = map(summary.by_sequence, section.rules.headline)
        made.items.extend([*summary.overview(), *summary.by_attribute(), *by_sequence])
    return made
