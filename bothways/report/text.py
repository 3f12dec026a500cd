"""Text and SVG made safe to print."""

import re

# XML forbids control characters, and direction overrides could reorder the digits around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Spaces at the ends stay, since spans are joined as they are."""
    return re.sub(r"[ \t\r\n\u2028\u2029]+", " ", printable(text))


def with_own_ids(svg: str, number: int) -> str:
    """Ids are shared by a whole file, so each panel gets its own. Text holds no `<`, so only tags change."""

    def renamed(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>s{number}", tag[0])

    return re.sub(r"<[^>]*#[^>]*>|<[^>]* id=[^>]*>", renamed, svg)
