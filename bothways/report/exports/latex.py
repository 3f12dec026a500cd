"""Tables and prose as LaTeX, for \\input. They need the packages amsmath, booktabs, graphicx and longtable."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from bothways.report import formulas
from bothways.report.exports.widths import placed, widths_of
from bothways.report.tables import filled_rows, numeric_columns
from bothways.report.text import one_line
from bothways.report.view import Block, Cell, Heading, Line, Paragraph, Span, Table

_MOST_ROWS_ON_A_PAGE = 40
_TEXT_EMS, _GAP_EMS = 56, 0.75  # in \footnotesize, with margins of an inch
_ALIGNMENTS = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_MATHS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψω", [*_GREEK.split(), "omega"], strict=True)),
    **dict(zip("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITALS.split(), strict=True)),
    **{"×": "times", "±": "pm", "∞": "infty", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "√": "surd"},
    **{"∼": "sim", "∝": "propto", "⊤": "top", "→": "rightarrow", "~": "sim", "⋅": "cdot"},
}
_CHARACTERS = {
    **{character: rf"$\{name}$" for character, name in _MATHS.items()},
    **{character: rf"\{character}" for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    # After \\ or a rule, a bracket or a star would be read as an argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"},
    **{"−": "$-$", "–": "--", "—": "---", "…": r"\dots{}", "\u2009": r"\,", "\u202f": r"\,", "\ufffd": "?"},
}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_PIECES = re.compile(f"[{_RAISED}]+|[₀-₉]+|-(?=-)|[{re.escape(''.join(_CHARACTERS))}]")


def escaped(text: str) -> str:
    return _PIECES.sub(lambda found: _piece(found[0]), one_line(text))


def _piece(text: str) -> str:
    if text[0] in _RAISED or "₀" <= text[0] <= "₉":
        digits = unicodedata.normalize("NFKC", text).replace("−", "-")
        return f"${'^' if text[0] in _RAISED else '_'}{{{digits}}}$"
    return "-{}" if text == "-" else _CHARACTERS[text]


def prose(blocks: Sequence[Block]) -> str:
    texts = (
        rf"\subsection*{{{escaped(block.text)}}}" if isinstance(block, Heading) else _line(block.spans)
        for block in blocks
        if isinstance(block, Heading | Paragraph)
    )
    return "\n\n".join(texts) + "\n"


def table(block: Table, label: str) -> str:
    """A float that shrinks to the text's width if it must, or a longtable if it could not fit on one page."""
    columns = "".join("r" if numeric else "l" for numeric in numeric_columns(block))
    caption = rf"\caption{{{_line(block.caption)}}}\label{{tab:{label}}}"
    is_long = sum(map(len, block.groups)) > _MOST_ROWS_ON_A_PAGE
    size, shares = _long_layout(block) if is_long else (r"\small", [])
    head = [r"\toprule", *(_row(row, shares) for row in filled_rows(block.header, block.width)), r"\midrule"]
    body = [*_body(block, shares), r"\bottomrule"]
    notes = [rf"\par\smallskip{{\footnotesize\raggedright\noindent {_line(note)}\par}}" for note in block.notes]
    if is_long:
        lines = [rf"\begingroup{size}\setlength{{\tabcolsep}}{{3pt}}", rf"\begin{{longtable}}{{{columns}}}"]
        lines += [caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}"]
        lines += [*notes, r"\endgroup"]
    else:
        lines = [r"\begin{table}[htbp]", rf"\centering{size}", caption]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}", *notes, r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{amsmath,booktabs,graphicx,longtable}", *lines, ""])


def _long_layout(block: Table) -> tuple[str, list[float]]:
    """A longtable cannot shrink, so the cells of a wide one wrap. The size of type, and each column's share if so."""
    widths = widths_of(block)
    room = _TEXT_EMS - _GAP_EMS * block.width
    if sum(widths.most) <= room:
        return r"\footnotesize", []
    shares = [(ems + _GAP_EMS) / _TEXT_EMS for ems in widths.within(room)]
    return r"\footnotesize" if sum(widths.tidy) <= room else r"\scriptsize", shares


def _body(block: Table, shares: Sequence[float]) -> Iterator[str]:
    for index, group in enumerate(block.groups):
        if index and (len(group) > 1 or group[0][0].strong):
            yield r"\addlinespace"
        yield from (_row(row, shares) for row in filled_rows(group, block.width))


def _row(cells: Sequence[Cell], shares: Sequence[float]) -> str:
    """Neither a label that wraps nor a page break may part an estimate from the row below it."""
    continues = cells[0].rows > 1
    texts = (_cell(cell, sum(shares[start : start + cell.columns]), continues) for start, cell in placed(cells))
    return " & ".join(texts) + (r" \\*" if continues else r" \\")


def _cell(cell: Cell, share: float, at_bottom: bool) -> str:
    text = escaped(cell.text)
    if cell.strong:
        text = rf"\textbf{{{text}}}"
    if cell.indent:
        text = rf"\quad {text}"
    if share:
        width = rf"\dimexpr{share:.3f}\linewidth-2\tabcolsep"
        place = "b" if at_bottom else "t"
        text = rf"\parbox[{place}]{{{width}}}{{{_ALIGNMENTS[cell.align]} {text}\strut}}"
    if cell.columns > 1 or cell.align == "center":
        return rf"\multicolumn{{{cell.columns}}}{{{cell.align[0]}}}{{{text}}}"
    return text


def _line(spans: Line) -> str:
    return "".join(map(_span, spans)).strip()


def _span(span: Span) -> str:
    if span.style == "math":
        return formulas.as_latex(span.text, escaped)
    command = {"code": "texttt", "strong": "textbf"}.get(span.style)
    return rf"\{command}{{{escaped(span.text)}}}" if command else escaped(span.text)
