"""redraw.py REPORTS CORES < config and provenance. Writes here the report that the numbers in REPORTS imply."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bothways.config.schema import Config
from bothways.pipeline.render import with_pages
from bothways.report.section import published_section
from bothways.serial import write_bytes

if __name__ == "__main__":
    given = json.load(sys.stdin)
    config = Config(**given["config"])
    numbers = {name: Path(sys.argv[1], name).read_bytes() for name in given["numbers"]}
    draw = partial(published_section, numbers, level=config.level)
    with ProcessPoolExecutor(min(int(sys.argv[2]), len(config.analyses))) as pool:
        sections = list(pool.map(draw, config.analyses.keys(), config.analyses.values()))
    for name, content in with_pages(numbers, config, sections, given["provenance"]).items():
        write_bytes(Path(name), content)
