"""The paper's side experiments, each of which sets variants of its tracker against one another."""

import math
from dataclasses import replace
from typing import NamedTuple

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.report.document import Column, Entry, Number, Plot, Table
from parttrack_cli.report.paper.figures import PaperFigures
from parttrack_cli.report.paper.tables import MEASURES, mean, starred, thirteen
from parttrack_cli.report.summary import Summary, names_of, stand_ins


class Variant(NamedTuple):
    """One row of an experiment's table."""

    text: str
    printed: dict[str, list[float]]  # by sequence: the paper's overlap, centre error and success rate


def parts(figures: PaperFigures) -> list[Table | Plot]:
    section, printed = figures.section, published.printed()["parts"]
    texts = {
        "struck-linear": "linear Struck",
        "parttrack-noparts": "without parts",
        "parttrack": "with parts",
    }
    variants = {
        label: Variant(text, printed[label]) for label, text in texts.items() if label in section.trackers
    }
    if not (keys := _shared(section, "parttrack-noparts")):
        return []
    shown = [key for key in keys if section.sources[key].alias in printed["parttrack"]] or keys
    title, labels = "with and without parts", list(variants)[::-1]
    note = starred(section)
    return [
        _table(figures.summary, "supp_table2_parts", f"Supplement, Table 2: {title}", note, variants, keys),
        figures.over_time("fig4_parts", f"Fig. 4, {title}", "centre_error", labels, shown),
        figures.over_time("supp_fig1_parts", f"Supplement, Fig. 1, {title}", "overlap", labels, shown),
    ]


def initialisation(figures: PaperFigures) -> list[Table | Plot]:
    section, printed = figures.section, published.printed()["initialisation"]
    variants = {
        "parttrack": Variant("automatic parts", printed["automatic"]),
        published.LABELLED_PARTS: Variant("model-labelled parts", printed["manual"]),
    }
    if not (keys := _shared(section, published.LABELLED_PARTS)):
        return []
    title, labels = "part initialisation", list(variants)
    note = (
        "Our chosen parts are model-labelled; the paper's figures beside them are for its authors' own parts."
    )
    pens = {label: figures.summary.pens[label]._replace(label=one.text) for label, one in variants.items()}
    named = PaperFigures(replace(figures.summary, pens=pens))
    heading = f"Supplement, Table 3: {title}"
    return [
        _table(figures.summary, "supp_table3_initialisation", heading, note, variants, keys),
        named.first_parts(labels, keys),
        named.over_time("fig5_initialisation", f"Fig. 5, {title}", "centre_error", labels, keys),
        named.over_time("supp_fig2_initialisation", f"Supplement, Fig. 2, {title}", "overlap", labels, keys),
    ]


def training(figures: PaperFigures) -> list[Table | Plot]:
    section, printed = figures.section, published.printed()["training"]
    variants = {
        label: Variant(text, {"david": [math.nan, math.nan, printed[label]]})
        for label, text in (("parttrack-pegasos", "one stage"), ("parttrack", "two stages"))
    }
    if not (keys := _shared(section, "parttrack-pegasos")):
        return []
    note = "For this experiment the paper prints only the success rates on david."
    return [
        _table(figures.summary, "training", "One-stage against two-stage training", note, variants, keys),
        *figures.training(),
    ]


def _shared(section: Section, variant: str) -> list[str]:
    """The sequences on which both the variant and the paper's tracker have run, with the same code."""
    pair = (variant, "parttrack")
    if len({section.versions[label].setup.code_version for label in pair if label in section.versions}) > 1:
        return []
    return [key for key in thirteen().values() if all((label, key) in section.cells for label in pair)]


def _table(
    summary: Summary, name: str, title: str, note: str, variants: dict[str, Variant], keys: list[str]
) -> Table:
    section = summary.section

    def block(heading: Entry, over: list[str], alias: str | None) -> list[list[Entry]]:
        ours = [
            summary.ranked(
                measure, [Number(mean(section, label, over, measure), digits) for label in variants]
            )
            for measure, (_, _, digits) in MEASURES.items()
        ]
        rows: list[list[Entry]] = []
        for (label, variant), *numbers in zip(variants.items(), *ours, strict=True):
            printed = variant.printed.get(alias or "", [math.nan] * len(MEASURES))
            theirs = [Number(figure, one.digits) for figure, one in zip(printed, numbers, strict=True)]
            rows.append(
                [heading, summary.tracker(label)._replace(text=variant.text), *numbers, *theirs, label]
            )
        return rows

    names = names_of(section)
    marked = any(names[key].stand_in for key in keys)
    return Table(
        name,
        title,
        sentences(
            f"On {len(keys)} of the paper's {len(thirteen())} sequences.",
            note,
            stand_ins(section) if marked else "",
            summary.tuning(variants),
        ),
        [
            Column("sequence", "Sequence"),
            Column("variant", "Variant"),
            *(Column(measure, text, "Ours") for measure, (_, text, _) in MEASURES.items()),
            *(Column(f"paper_{measure}", text, "The paper's") for measure, (_, text, _) in MEASURES.items()),
            Column("tracker", ""),
        ],
        [row for key in keys for row in block(names[key], [key], section.sources[key].alias)],
        block("Average", keys, None),
    )
