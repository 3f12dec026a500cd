"""Other people's text, kept as text in a terminal and in Markdown."""

import re


def markdown_text(text: str) -> str:
    """Text that could be taken for markup, a link or a mention becomes a code span, where nothing is."""
    text = visible(text)
    if re.fullmatch(r"(?!\d+[.)] |.*(www\.|:\S))[A-Za-z0-9][A-Za-z0-9 ,.;:()'%-]*", text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def visible(text: str) -> str:
    """On one line, and without the escapes that steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
