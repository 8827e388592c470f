"""The paper's side experiments, each of which sets variants of its tracker against one another."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.paper import figures, published
from parttrack_cli.paper.published import LABELLED_PARTS, TRACKER
from parttrack_cli.paper.tables import MEASURES, THIRTEEN, starred
from parttrack_cli.report.document import SEQUENCE, Column, Name, Number, Plot, Table
from parttrack_cli.report.summary import Summary

# By label: what a row is called, and by sequence the paper's overlap, centre error and success rate.
Variants = dict[str, tuple[str, dict[str, list[float]]]]


def items(summary: Summary, aliases: str) -> Iterator[Table | Plot]:
    """Yield the tables and figures of each experiment whose runs exist. `aliases` goes into the captions."""
    section, printed = summary.section, published.printed()
    table, over_time = partial(_table, summary, aliases), partial(figures.over_time, summary)
    if keys := _shared(section, "parttrack-noparts"):
        texts = {
            "struck-linear": "linear Struck",
            "parttrack-noparts": "without parts",
            TRACKER: "with parts",
        }
        variants = {key: (texts[key], printed["parts"][key]) for key in texts if key in section.trackers}
        shown = [key for key in keys if section.records[key].alias in printed["parts"][TRACKER]] or keys
        title, labels = "with and without parts", list(variants)[::-1]
        yield table("supp_table2_parts", f"Supplement, Table 2: {title}", starred(section), variants, keys)
        yield over_time("fig4_parts", f"Fig. 4, {title}", "centre_error", labels, shown)
        yield over_time("supp_fig1_parts", f"Supplement, Fig. 1, {title}", "overlap", labels, shown)
    if keys := _shared(section, LABELLED_PARTS):
        variants = {
            TRACKER: ("automatic parts", printed["initialisation"]["automatic"]),
            LABELLED_PARTS: ("model-labelled parts", printed["initialisation"]["manual"]),
        }
        title, names = "part initialisation", {label: text for label, (text, _) in variants.items()}
        note = "Our chosen parts are model-labelled; the paper's figures are for its authors' own parts."
        yield table("supp_table3_initialisation", f"Supplement, Table 3: {title}", note, variants, keys)
        yield figures.first_parts(summary, names, keys)
        yield over_time("fig5_initialisation", f"Fig. 5, {title}", "centre_error", names, keys)
        yield over_time("supp_fig2_initialisation", f"Supplement, Fig. 2, {title}", "overlap", names, keys)
    if keys := _shared(section, "parttrack-pegasos"):
        variants = {
            label: (text, {"david": [math.nan, math.nan, printed["training"][label]]})
            for label, text in zip(figures.TRAINING, ("one stage", "two stages"), strict=True)
        }
        note = "For this experiment the paper prints only the success rates on david."
        yield table("training", "One-stage against two-stage training", note, variants, keys)
        yield from figures.training(summary)
    yield from figures.weights(summary)


def _shared(section: Section, variant: str) -> list[str]:
    """List the sequences on which both the variant and the paper's tracker have run, with the same code."""
    pair = (variant, TRACKER)
    if len({section.versions[label].setup.code_version for label in pair if label in section.versions}) > 1:
        return []
    return [key for key in THIRTEEN.values() if all((label, key) in section.cells for label in pair)]


def _table(
    summary: Summary, aliases: str, name: str, title: str, note: str, variants: Variants, keys: list[str]
) -> Table:
    rows, sequences = [], [replace(summary.sequences[key], tuned=False) for key in keys]
    for sequence in (*sequences, Name("Average")):
        over = [sequence.key] if sequence.key else keys
        ours = [summary.means(measure, variants, over, shown.digits) for measure, shown in MEASURES.items()]
        for (label, (text, printed)), *numbers in zip(variants.items(), *ours, strict=True):
            theirs = map(Number, printed.get(sequence.text, [math.nan] * 3), (own.digits for own in numbers))
            rows.append([sequence, replace(summary.tracker(label), text=text), *numbers, *theirs])
    columns = [SEQUENCE, Column("variant", "Variant")]
    for prefix, group in (("", "Ours"), ("paper_", "The paper's")):
        columns += [Column(prefix + measure, shown.title, group) for measure, shown in MEASURES.items()]
    stand_ins = summary.stand_ins if any(sequence.stand_in for sequence in sequences) else ""
    scope = f"On {len(keys)} of the paper's {len(THIRTEEN)} sequences."
    caption = sentences(scope, note, aliases, stand_ins, summary.tuning(variants))
    extra = {"tracker": list(variants) * (len(keys) + 1)}
    return Table(name, title, caption, pd.DataFrame(rows, columns=columns), len(variants), extra)
