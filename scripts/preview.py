"""preview.py FOLDER < analyses > their previews. It runs while the jobs are planned, and so is no job itself."""

import json
import sys
from pathlib import Path

from bothways.config.schema import Analysis
from bothways.design.preview import previews
from bothways.errors import InputError, storage_problem

if __name__ == "__main__":
    analyses = {name: Analysis(**keys) for name, keys in json.load(sys.stdin).items()}
    try:
        found = previews(analyses, Path(sys.argv[1]))
    except (InputError, OSError) as error:
        json.dump({"problem": storage_problem(error) or str(error)}, sys.stdout)
    else:
        json.dump({"previews": found}, sys.stdout)
