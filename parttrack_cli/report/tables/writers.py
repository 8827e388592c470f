"""Tables as CSV and Markdown. In each, a name stays plain text whatever it holds."""

import csv
import io
import math
import re
from itertools import zip_longest

from parttrack_cli.evaluation.wording import one_line
from parttrack_cli.report.document import Entry, Name, Number, Table
from parttrack_cli.report.tables.latex import as_latex


def as_csv(table: Table) -> str:
    """The shown columns, then their numbers' extras, then the columns that are for CSV only."""
    shown = list(zip(*table.rows, *table.footer, strict=True))
    columns = [(column.key, *entries) for column, entries in zip(table.columns, shown, strict=False)]
    extras = [[entry.extras if isinstance(entry, Number) else {} for entry in entries] for entries in shown]
    for name in dict.fromkeys(name for column in extras for entry in column for name in entry):
        for column, own in zip(table.columns, extras, strict=True):
            if any(name in entry for entry in own):
                columns.append(
                    (f"{column.key}_{name}", *(Number(entry.get(name, math.nan)) for entry in own))
                )
    columns += [(key, *entries) for key, entries in table.extra.items()]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        zip_longest(*(map(_csv, one) for one in columns))
    )
    return text.getvalue()


def _csv(entry: Entry) -> str:
    if isinstance(entry, Number):
        return "" if math.isnan(entry.value) else csv_number(entry.value)
    return csv_text(entry if isinstance(entry, str) else entry.text)


def csv_number(value: float) -> str:
    return f"{value:z.6f}".rstrip("0").rstrip(".")


def csv_text(text: str) -> str:
    text = one_line(text)
    # Spreadsheets would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def as_markdown(table: Table) -> str:
    def cell(entry: Entry) -> str:
        if isinstance(entry, Number):
            return f"**{entry.text}**" if entry.best else entry.text
        text = markdown_text(str(entry))
        return f"**{text}**" if isinstance(entry, Name) and entry.strong else text

    headings = (f"{markdown_text(one.group)}: " * bool(one.group) + cell(one.title) for one in table.columns)
    lines = [headings, ("--:" if right else ":--" for right in table.numeric)]
    lines += [(cell(entry) for entry in row) for row in (*table.rows, *table.footer)]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {markdown_text(table.title)}\n\n{grid}\n{markdown_text(table.caption)}\n"


WRITERS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}


def as_files(tables: list[Table]) -> dict[str, str]:
    """The text of each file, by its name."""
    texts: dict[str, list[str]] = {}
    for table in tables:
        for suffix in table.formats:
            texts.setdefault(f"{table.name}.{suffix}", []).append(WRITERS[suffix](table))
    return {name: "\n".join(parts) for name, parts in texts.items()}
