"""Tables as CSV, Markdown and LaTeX. In each, a name stays plain text whatever it holds."""

import csv
import io
import math
import re
from itertools import groupby

from parttrack_cli.report.document import Column, Entry, Name, Number, Table
from parttrack_cli.report.wording import one_line

STAND_IN = "†"
LATEX_ROWS = 39  # a float cannot break across pages, so a longer table becomes several

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*-"}  # `\\` would take [ and * as its options, and -- is a dash
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        STAND_IN: r"$^\dagger$",
    }
)


def shown(table: Table) -> tuple[list[Column], list[list[Entry]], list[list[Entry]]]:
    """Columns, rows and footer, without the columns that are for CSV only."""
    places = [place for place, column in enumerate(table.columns) if column.title]
    rows, footer = ([[row[place] for place in places] for row in part] for part in (table.rows, table.footer))
    return [table.columns[place] for place in places], rows, footer


def groups(columns: list[Column]) -> list[tuple[str, int]]:
    """The upper headings with their widths, if there are any."""
    spans = [(group, len(list(members))) for group, members in groupby(columns, lambda one: one.group)]
    return spans if any(group for group, _ in spans) else []


def as_csv(table: Table) -> str:
    """The shown columns, then their numbers' extras, then the columns that are for CSV only."""
    rows = table.rows + table.footer
    columns = [(column, [row[place] for row in rows]) for place, column in enumerate(table.columns)]
    first: list[list[str]] = []
    last: list[list[str]] = []
    extras: dict[str, list[list[str]]] = {}
    for column, entries in columns:
        (first if column.title else last).append([_csv(entry) for entry in (column.key, *entries)])
        more = [entry.extras if isinstance(entry, Number) else {} for entry in entries]
        for name in dict.fromkeys(name for one in more for name in one):
            values = (_csv(Number(one.get(name, math.nan))) for one in more)
            extras.setdefault(name, []).append([_csv(f"{column.key}_{name}"), *values])
    text = io.StringIO()
    ordered = [*first, *(column for kind in extras.values() for column in kind), *last]
    csv.writer(text, lineterminator="\n").writerows(zip(*ordered, strict=True))
    return text.getvalue()


def _csv(entry: Entry) -> str:
    if isinstance(entry, Number):
        return "" if math.isnan(entry.value) else f"{entry.value:z.6f}".rstrip("0").rstrip(".")
    text = one_line(entry if isinstance(entry, str) else entry.text)
    # Spreadsheets would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def as_markdown(table: Table) -> str:
    def cell(entry: Entry) -> str:
        if isinstance(entry, Number):
            text = f"{entry} {entry.aside}".strip()
            return f"**{text}**" if entry.best else text
        return markdown_text(_marked(entry))

    columns, rows, footer = shown(table)
    lines = [
        [markdown_text(f"{one.group}: {one.title}" if one.group else one.title) for one in columns],
        ["--:" if right else ":--" for right in numeric(rows + footer)],
        *([cell(entry) for entry in row] for row in rows + footer),
    ]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {markdown_text(table.title)}\n\n{grid}\n{markdown_text(table.caption)}\n"


def as_latex(table: Table) -> str:
    """Floats to \\input into a document that loads graphicx."""
    columns, rows, footer = shown(table)
    head = [_latex_row([column.title for column in columns]), r"\hline"]
    if spans := groups(columns):
        cells = (rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(group)}}}" for group, width in spans)
        head.insert(0, " & ".join(cells) + r" \\")
    alignment = "".join("c" if right else "l" for right in numeric(rows + footer))
    title = re.sub(
        r"^[^:]*Table \d: (.)", lambda found: found[1].upper(), table.title
    )  # LaTeX gives the number
    lines = [r"% Needs \usepackage{graphicx}."]
    for start in range(0, len(rows), LATEX_ROWS):
        body = [_latex_row(row) for row in rows[start : start + LATEX_ROWS]]
        if footer and start + LATEX_ROWS >= len(rows):
            body += [r"\hline", *map(_latex_row, footer)]
        caption = f"{title}, continued." if start else f"{title}. {table.caption}"
        lines += [
            r"\begin{table*}[tp]\centering\small",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\hline",
            *head,
            *body,
            r"\hline",
            r"\end{tabular}}",
            rf"\caption{{{_latex_text(caption)}}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def _latex_row(row: list[Entry]) -> str:
    def cell(entry: Entry) -> str:
        if not isinstance(entry, Number):
            return _latex_text(_marked(entry))
        text = f"{entry} {entry.aside}".strip().replace(" ± ", r"$\pm$").replace("-", "$-$")
        return rf"\textbf{{{text}}}" if entry.best else text

    return " & ".join(map(cell, row)) + r" \\"


def _latex_text(text: str) -> str:
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", one_line(text).translate(_LATEX))


def _marked(entry: str | Name) -> str:
    return entry if isinstance(entry, str) else entry.text + STAND_IN * entry.stand_in


def numeric(rows: list[list[Entry]]) -> list[bool]:
    """Which columns hold numbers."""
    return [any(isinstance(entry, Number) for entry in column) for column in zip(*rows, strict=True)]


def as_files(tables: list[Table]) -> dict[str, str]:
    """The text of each file, by its name."""
    writers = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
    texts: dict[str, list[str]] = {}
    for table in tables:
        for suffix in table.formats:
            texts.setdefault(f"{table.name}.{suffix}", []).append(writers[suffix](table))
    return {name: "\n".join(parts) for name, parts in texts.items()}
