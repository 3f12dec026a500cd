"""Reading the view model."""

from dataclasses import replace

from bothways.report.view import Paragraph


def whole(section):
    """With its appendix after its main part."""
    return replace(section, blocks=(*section.blocks, *section.appendix), appendix=())


def prose(blocks):
    return " ".join("".join(span.text for span in block.spans) for block in blocks if isinstance(block, Paragraph))
