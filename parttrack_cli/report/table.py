"""A table, and its text as CSV, Markdown and LaTeX. In each, a name stays plain text whatever it holds."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product

import pandas as pd

from parttrack_cli import config
from parttrack_cli.evaluation.wording import capital, one_line
from parttrack_cli.files import digest

STAND_IN, TUNED = "†", "‡"  # The marks of a stand-in, and of a tracker on sequences that it was tuned on.
BEST, SECOND = 1, 2
# A LaTeX float cannot break across pages, and shrinks to fit the line, so a larger table becomes several.
MOST_ROWS, MOST_NUMBERS_ACROSS = 39, 15
ONE_COLUMN = 56  # A float of more characters across spans both columns of a page.
_LATEX_ESCAPES = str.maketrans(config.shipped("report/latex"))


@dataclass(frozen=True, slots=True)
class Number:
    """A figure in a table. CSV has its value and its extras, and the other formats have its text."""

    value: float
    digits: int = 3
    remark: str = ""  # This follows the value, as an interval does.
    extras: Mapping[str, float] = field(default_factory=dict)  # In CSV, each is a column COLUMN_NAME.
    rank: int = 0  # The BEST is bold, and the SECOND is underlined.
    signed: bool = False
    mark: str = ""  # The caption explains it.
    blank: str = ""  # This is shown if the value is NaN.

    def __str__(self) -> str:
        sign = "+" if self.signed else ""
        return self.blank if math.isnan(self.value) else f"{self.value:{sign}z.{self.digits}f}"


def ranked(numbers: Sequence[Number], lower_is_better: bool, last_rank: int = BEST) -> list[Number]:
    """Give the best values their ranks, down to `last_rank`. Numbers that print the same share one."""
    known = [number for number in numbers if not math.isnan(number.value)]
    known.sort(key=lambda number: number.value, reverse=not lower_is_better)
    leaders = list(dict.fromkeys(map(str, known)))[:last_rank] if len(known) > 1 else []
    ranks = {text: rank for rank, text in enumerate(leaders, BEST)}
    return [replace(number, rank=ranks.get(str(number), 0)) for number in numbers]


@dataclass(frozen=True, slots=True)
class Name:
    """A sequence or a tracker in a table. CSV has its text alone, and `str` adds its marks."""

    text: str
    id: str = ""  # A sequence's id, which leads to its view in report.html.
    stand_in: bool = False
    tuned: bool = False
    highlighted: bool = False

    def __str__(self) -> str:
        return self.text + (STAND_IN if self.stand_in else "") + (TUNED if self.tuned else "")


Cell = str | Name | Number


@dataclass(frozen=True)
class Column:
    """A column's headings: `name` in CSV, and elsewhere `title`, under a `group` shared with neighbours."""

    name: str
    title: str | Name
    group: str = ""

    def __str__(self) -> str:
        return self.name


TRACKER, SEQUENCE = Column("tracker", "Tracker"), Column("sequence", "Sequence")


@dataclass(frozen=True, eq=False)
class Table:
    """A table that is yet to be written. With its title, its caption must make sense on its own."""

    name: str  # Its path in the output folder, without the suffix. Tables of one name share their files.
    title: str
    caption: str
    cells: pd.DataFrame  # Its columns are `Column`s, and it holds `Cell`s.
    footer: int = 0  # So many of the last rows stand apart.
    csv_only: Mapping[str, object] = field(default_factory=dict)  # Further columns, by name.
    formats: tuple[str, ...] = ("csv", "md", "tex", "html")
    folded: bool = False  # If so, report.html shows it only after a click.

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [any(isinstance(cell, Number) for cell in column) for column in self.cells.to_numpy().T]


def groups(columns: Iterable[Column]) -> list[tuple[str, int]]:
    """List the upper headings, each with its number of columns. There may be none."""
    spans = [(group, len(list(members))) for group, members in groupby(column.group for column in columns)]
    return spans if any(group for group, _ in spans) else []


def as_files(tables: Iterable[Table]) -> dict[str, str]:
    """Return the text of each of these tables' files, by its name."""
    writers = {"csv": _as_csv, "md": _as_markdown, "tex": _as_latex}
    texts = defaultdict(list)
    for table in tables:
        for suffix in filter(writers.get, table.formats):
            texts[f"{table.name}.{suffix}"].append(writers[suffix](table))
    return {name: "\n".join(parts) for name, parts in texts.items()}


def _as_csv(table: Table) -> str:
    """Write the shown columns, then their numbers' extras, then the columns that only CSV has."""
    extras = defaultdict(list)
    for column, cells in table.cells.items():
        for name, values in pd.DataFrame([getattr(cell, "extras", {}) for cell in cells]).items():
            extras[name].append(values.rename(f"{column}_{name}"))
    parts = [table.cells, *(pd.concat(columns, axis=1) for columns in extras.values())]
    return csv_text(pd.concat([*parts, pd.DataFrame(table.csv_only, table.cells.index)], axis=1))


def csv_text(frame: pd.DataFrame) -> str:
    """Write any DataFrame as CSV, with six decimals at most."""
    header = [_csv_field(str(column)) for column in frame.columns]
    return str(frame.map(_csv_field).to_csv(header=header, index=False, lineterminator="\n"))


def _csv_field(cell: object) -> str:
    match cell:
        case float(value) | Number(value=value):
            return "" if math.isnan(value) else f"{value:z.6f}".rstrip("0").rstrip(".")
        case str(text) | Name(text=text):
            is_formula = text.lstrip().startswith(("=", "+", "-", "@"))  # A spreadsheet would run it.
            return one_line(f"'{text}" if is_formula else text)
    return "" if cell is None else str(cell)


def _as_markdown(table: Table) -> str:
    """Write a heading, the table in GitHub's syntax, and the caption."""
    headings = [
        (f"{markdown_text(column.group)}: " if column.group else "") + _markdown_cell(column.title)
        for column in table.cells.columns
    ]
    alignments = ["--:" if is_numeric else ":--" for is_numeric in table.numeric]
    lines = [headings, alignments, *table.cells.map(_markdown_cell).to_numpy()]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {markdown_text(table.title)}\n\n{grid}\n{markdown_text(table.caption)}\n"


def markdown_text(text: str) -> str:
    """Escape Markdown's signs. An underscore within a word means nothing there, and stays."""
    return re.sub(r"([\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def _markdown_cell(cell: Cell) -> str:
    if isinstance(cell, Number):
        return {BEST: "**{}**", SECOND: "<ins>{}</ins>"}.get(cell.rank, "{}").format(_in_full(cell))
    text = markdown_text(str(cell))
    return f"**{text}**" if isinstance(cell, Name) and cell.highlighted else text


def _in_full(cell: Cell) -> str:
    return f"{cell}{cell.mark} {cell.remark}".strip() if isinstance(cell, Number) else str(cell)


def _as_latex(table: Table) -> str:
    """Write one float or more. The first has the label tab:NAME, such as tab:otb100-ope-summary."""
    numeric, length = table.numeric, len(table.cells) - table.footer
    title = capital(re.sub(r"^[^:]*Table \d: ", "", table.title))  # LaTeX gives the number.
    caption = rf"\caption{{{_latex_text(f'{title}. {table.caption}')}}}\label{{{_latex_label(table.name)}}}"
    lines = [r"% Needs \usepackage{graphicx}."]
    for columns, start in product(_columns_by_float(table), range(0, length, MOST_ROWS)):
        footer = table.footer if start + MOST_ROWS >= length else 0
        cells = table.cells.iloc[start : start + MOST_ROWS + footer, columns]
        alignments = "".join("c" if numeric[index] else "l" for index in columns)
        lines += _latex_float(caption, cells, alignments, footer)
        caption = rf"\caption{{{_latex_text(title)}, continued.}}"
    return "\n".join(lines) + "\n"


def _columns_by_float(table: Table) -> list[list[int]]:
    """Divide the columns' indices among floats. Each repeats the leading names, and a group stays whole."""
    start = names = table.numeric.index(True)
    others, floats = table.cells.columns[names:], [list[int]()]
    for width in [width for _, width in groups(others)] or [1] * len(others):
        if floats[-1] and len(floats[-1]) + width > MOST_NUMBERS_ACROSS:
            floats.append([])
        floats[-1] += range(start, start + width)
        start += width
    return [[*range(names), *columns] for columns in floats]


def _latex_float(caption: str, cells: pd.DataFrame, alignments: str, footer: int) -> list[str]:
    grid = [[column.title for column in cells.columns], *cells.to_numpy()]
    width = sum(2 + max(map(len, map(_in_full, column))) for column in zip(*grid, strict=True))
    kind = "table" if width <= ONE_COLUMN else "table*"
    heading, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in grid)
    if footer:
        rows.insert(-footer, r"\hline")
    return [
        rf"\begin{{{kind}}}[tp]\centering\small",
        caption,
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        *(r"\hline", *_upper_headings(groups(cells.columns)), heading, r"\hline", *rows, r"\hline"),
        r"\end{tabular}}",
        rf"\end{{{kind}}}",
    ]


def _upper_headings(spans: list[tuple[str, int]]) -> list[str]:
    names, rules = [], []
    for group, width in spans:
        names.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(group)}}}")
        # The rule is drawn inside its cell, which leaves a gap between two groups.
        rules.append(rf"\multicolumn{{{width}}}{{c}}{{\hrulefill}}" if group else "&" * (width - 1))
    return [" & ".join(names) + r" \\[-1.9ex]", " & ".join(rules) + r" \\"] if spans else []


def _latex_label(name: str) -> str:
    """Make a label of plain signs. If any had to be replaced, a hash keeps it apart from others."""
    words = name.removeprefix("sections/").replace("/", "-")
    plain = re.sub(r"[^A-Za-z0-9.+_-]", "-", words)
    return f"tab:{plain}" if plain == words else f"tab:{plain}-{digest(ascii(name).encode())[:4]}"


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, Number):
        text = f"{cell} {cell.remark}".strip().replace(" ± ", r"$\pm$").replace("-", "$-$")
        text = {BEST: r"\textbf{%s}", SECOND: r"\underline{%s}"}.get(cell.rank, "%s") % text
        return rf"{text}\rlap{{{_latex_text(cell.mark)}}}" if cell.mark else text
    text = _latex_text(str(cell))
    return rf"\textbf{{{text}}}" if isinstance(cell, Name) and cell.highlighted else text


def _latex_text(text: str) -> str:
    """Escape LaTeX's signs. A single hyphen within a word needs no braces."""
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", one_line(text).translate(_LATEX_ESCAPES))
