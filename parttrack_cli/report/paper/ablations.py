"""The paper's side experiments, each of which sets variants of its tracker against one another."""

import math
from collections.abc import Iterator
from dataclasses import replace

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.paper.published import LABELLED_PARTS, TRACKER
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.report.document import Column, Entry, Number, Plot, Table
from parttrack_cli.report.paper.figures import TRAINING, PaperFigures
from parttrack_cli.report.paper.tables import MEASURES, THIRTEEN, starred
from parttrack_cli.report.summary import Summary

# By label: what a row is called, and by sequence the paper's overlap, centre error and success rate.
Variants = dict[str, tuple[str, dict[str, list[float]]]]


def items(summary: Summary) -> Iterator[Table | Plot]:
    """Yield the tables and figures of each experiment whose runs exist."""
    section, figures, printed = summary.section, PaperFigures(summary), published.printed()
    if keys := _shared(section, "parttrack-noparts"):
        texts = {
            "struck-linear": "linear Struck",
            "parttrack-noparts": "without parts",
            TRACKER: "with parts",
        }
        variants = {
            label: (text, printed["parts"][label])
            for label, text in texts.items()
            if label in section.trackers
        }
        shown = [key for key in keys if section.sources[key].alias in printed["parts"][TRACKER]] or keys
        title, labels = "with and without parts", list(variants)[::-1]
        yield _table(
            summary, "supp_table2_parts", f"Supplement, Table 2: {title}", starred(section), variants, keys
        )
        yield figures.over_time("fig4_parts", f"Fig. 4, {title}", "centre_error", labels, shown)
        yield figures.over_time("supp_fig1_parts", f"Supplement, Fig. 1, {title}", "overlap", labels, shown)
    if keys := _shared(section, LABELLED_PARTS):
        variants = {
            TRACKER: ("automatic parts", printed["initialisation"]["automatic"]),
            LABELLED_PARTS: ("model-labelled parts", printed["initialisation"]["manual"]),
        }
        title, labels = "part initialisation", list(variants)
        note = "Our chosen parts are model-labelled; the paper's figures are for its authors' own parts."
        pens = {label: summary.pens[label]._replace(label=text) for label, (text, _) in variants.items()}
        named = PaperFigures(replace(summary, pens=pens))
        yield _table(
            summary, "supp_table3_initialisation", f"Supplement, Table 3: {title}", note, variants, keys
        )
        yield named.first_parts(labels, keys)
        yield named.over_time("fig5_initialisation", f"Fig. 5, {title}", "centre_error", labels, keys)
        yield named.over_time(
            "supp_fig2_initialisation", f"Supplement, Fig. 2, {title}", "overlap", labels, keys
        )
    if keys := _shared(section, "parttrack-pegasos"):
        texts = dict(zip(TRAINING, ("one stage", "two stages"), strict=True))
        variants = {
            label: (texts[label], {"david": [math.nan, math.nan, printed["training"][label]]})
            for label in texts
        }
        note = "For this experiment the paper prints only the success rates on david."
        yield _table(summary, "training", "One-stage against two-stage training", note, variants, keys)
        yield from figures.training()
    yield from figures.weights()


def _shared(section: Section, variant: str) -> list[str]:
    """The sequences on which both the variant and the paper's tracker have run, with the same code."""
    pair = (variant, TRACKER)
    if len({section.versions[label].setup.code_version for label in pair if label in section.versions}) > 1:
        return []
    return [key for key in THIRTEEN.values() if all((label, key) in section.cells for label in pair)]


def _table(summary: Summary, name: str, title: str, note: str, variants: Variants, keys: list[str]) -> Table:
    def block(heading: Entry, over: list[str], alias: str) -> Iterator[list[Entry]]:
        ours = [
            summary.means(measure, variants, over, digits) for measure, (_, _, digits) in MEASURES.items()
        ]
        for (label, (text, printed)), *numbers in zip(variants.items(), *ours, strict=True):
            theirs = map(
                Number, printed.get(alias, [math.nan] * len(numbers)), (one.digits for one in numbers)
            )
            yield [heading, summary.tracker(label)._replace(text=text), *numbers, *theirs]

    names = {key: summary.sequences[key]._replace(tuned=False) for key in keys}
    marks = summary.stand_ins if any(one.stand_in for one in names.values()) else ""
    scope = f"On {len(keys)} of the paper's {len(THIRTEEN)} sequences."
    columns = [Column("sequence", "Sequence"), Column("variant", "Variant")]
    for prefix, group in (("", "Ours"), ("paper_", "The paper's")):
        columns += [Column(prefix + measure, text, group) for measure, (_, text, _) in MEASURES.items()]
    rows = [row for key in keys for row in block(names[key], [key], names[key].text)]
    caption = sentences(scope, note, summary.aliases(variants), marks, summary.tuning(variants))
    extra = {"tracker": list(variants) * (len(keys) + 1)}
    return Table(name, title, caption, columns, rows, list(block("Average", keys, "")), extra)
