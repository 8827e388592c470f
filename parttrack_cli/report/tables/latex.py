"""Tables as LaTeX floats, for a document that loads graphicx. A name stays plain text whatever it holds."""

import re
import unicodedata
from itertools import accumulate, product

from parttrack_cli.evaluation.wording import capital, one_line
from parttrack_cli.files import digest
from parttrack_cli.report.document import STAND_IN, TUNED, Column, Entry, Name, Number, Table, groups

# A float cannot break across pages, and shrinks to fit the line, so a larger table becomes several.
ROWS, NUMBERS = 39, 15  # rows, and columns of numbers
ONE_COLUMN = 56  # characters; a wider table spans both columns of a two-column page


def _greek(letter: str) -> str:
    """TeX's name for it."""
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*-`"}  # `\\` would take [ and * as options; -- and !` are ligatures
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        STAND_IN: r"$^\dagger$",
        TUNED: r"$^\ddagger$",
    }
    # pdflatex has neither Greek letters nor these signs in text, and ablations are often named with them.
    | {sign: f"$\\{_greek(sign)}$" for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"}
    | {pair[0]: f"$\\{pair[1:]}$" for pair in ("≤leq", "≥geq", "≈approx", "≠neq", "∞infty", "∗ast", "✓surd")}
    | {"\N{MINUS SIGN}": "$-$"}
)


def as_latex(table: Table) -> str:
    """The first float has the label tab:NAME, such as tab:otb100-ope-summary."""
    numeric = table.numeric
    names = numeric.index(True) if True in numeric else len(table.columns)
    title = capital(re.sub(r"^[^:]*Table \d: ", "", table.title))  # LaTeX gives the number
    lines = [r"% Needs \usepackage{graphicx}."]
    pieces = product(_spans(table.columns, names), range(0, len(table.rows), ROWS))
    for number, (span, start) in enumerate(pieces):
        places = [*range(names), *span]
        columns = [table.columns[place] for place in places]
        rows = [[row[place] for place in places] for row in table.rows[start : start + ROWS]]
        footer = [[row[place] for place in places] for row in table.footer if start + ROWS >= len(table.rows)]
        heading: list[Entry] = [column.title for column in columns]
        width = sum(2 + max(len(_plain(entry)) for entry in one) for one in zip(heading, *rows, strict=True))
        kind = "table" if width <= ONE_COLUMN else "table*"
        caption = f"{title}, continued." if number else f"{title}. {table.caption}"
        lines += [
            rf"\begin{{{kind}}}[tp]\centering\small",
            rf"\caption{{{_text(caption)}}}" + ("" if number else rf"\label{{{_label(table.name)}}}"),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('c' if numeric[place] else 'l' for place in places)}}}",
            r"\hline",
            *_upper_headings(columns),
            _row(heading),
            r"\hline",
            *map(_row, rows),
            *([r"\hline", *map(_row, footer)] if footer else []),
            r"\hline",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


def _spans(columns: list[Column], names: int) -> list[range]:
    """The places of the columns after the first `names`, in runs that fit a page. A group stays whole."""
    starts = [names]
    widths = [width for _, width in groups(columns[names:])] or [1] * (len(columns) - names)
    for start, width in zip(accumulate(widths, initial=names), widths, strict=False):
        if start > starts[-1] and start + width - starts[-1] > NUMBERS:
            starts.append(start)
    return [range(*ends) for ends in zip(starts, [*starts[1:], len(columns)], strict=True)]


def _upper_headings(columns: list[Column]) -> list[str]:
    spans = groups(columns)
    if not spans:
        return []
    # The rule under each heading is drawn inside its cell, which leaves a gap between two groups.
    names = (rf"\multicolumn{{{width}}}{{c}}{{{_text(group)}}}" for group, width in spans)
    rules = (
        rf"\multicolumn{{{width}}}{{c}}{{\hrulefill}}" if group else "&" * (width - 1)
        for group, width in spans
    )
    return [" & ".join(names) + r" \\[-1.9ex]", " & ".join(rules) + r" \\"]


def _label(name: str) -> str:
    words = name.removeprefix("sections/").replace("/", "-")
    plain = re.sub(r"[^A-Za-z0-9.+_-]", "-", words)
    return f"tab:{plain}" if plain == words else f"tab:{plain}-{digest(ascii(name).encode())[:4]}"


def _row(row: list[Entry]) -> str:
    return " & ".join(map(_cell, row)) + r" \\"


def _cell(entry: Entry) -> str:
    if isinstance(entry, Number):
        text = entry.text.replace(" ± ", r"$\pm$").replace("-", "$-$").replace("–", "--")
        text = text.replace(TUNED, r"\rlap{$^\ddagger$}")
        return rf"\textbf{{{text}}}" if entry.best else text
    text = _text(str(entry))
    return rf"\textbf{{{text}}}" if isinstance(entry, Name) and entry.strong else text


def _plain(entry: Entry) -> str:
    return entry.text if isinstance(entry, Number) else str(entry)


def _text(text: str) -> str:
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", one_line(text).translate(_ESCAPES))
