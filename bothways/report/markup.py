"""What the web page and the exported files both do to text and SVG."""

import re

from bothways.report.text import printable


def one_line(text: str) -> str:
    """Spaces at the ends stay, since spans are joined as they are."""
    return re.sub(r"[ \t\r\n\u2028\u2029]+", " ", printable(text))


def with_own_ids(svg: str, number: int) -> str:
    """Ids are shared by a whole file, so each panel gets its own. Text holds no `<`, so only tags change."""

    def renamed(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>s{number}", tag[0])

    return re.sub(r"<[^>]*#[^>]*>|<[^>]* id=[^>]*>", renamed, svg)
