"""Matplotlib's SVG in under half the bytes, and looking the same. Text holds no `<`, so only tags change."""

import re

_TAG = re.compile(r"<[^>]*\.\d{3}[^>]*>")
_LONG_NUMBER = re.compile(r"\d+\.\d{3,}")
_MARKS = re.compile(r'(?:<use [^>]* style="([^"]*)"/>\n)(?:<use [^>]* style="\1"/>\n)+')
_BARE_GROUP = re.compile(r"<g>\n(<(?:path [^>]*/|text [^>]*>[^<]*</text)>\n)</g>\n")
_NO_TURN = re.compile(r' transform="rotate\(-0 [^"<>]*"(?=>)')


def compact(svg: str) -> str:
    svg = re.sub(r"\n +", "\n", re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
    svg = _TAG.sub(_rounded, _NO_TURN.sub("", _BARE_GROUP.sub(r"\1", svg)))
    return _MARKS.sub(_styled_once, svg)


def _rounded(tag: re.Match[str]) -> str:
    """To a hundredth of a point."""
    return _LONG_NUMBER.sub(lambda number: f"{float(number[0]):.2f}", tag[0]).replace(" \n", "").replace("L ", "L")


def _styled_once(marks: re.Match[str]) -> str:
    style = f' style="{marks[1]}"'
    return f"<g{style}>\n{marks[0].replace(style, '')}</g>\n"
