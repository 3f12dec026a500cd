"""isolated.py PACKAGE SCRIPT JOB LOG does a job in a conda environment, which has every library but bothways.

The package is loaded by its place. With its parent folder on the import path, the packages installed beside it would
shadow the environment's own.
"""

import runpy
import signal
import sys
from importlib.util import module_from_spec, spec_from_file_location

signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
spec = spec_from_file_location("bothways", f"{sys.argv[1]}/__init__.py")
assert spec is not None and spec.loader is not None
sys.modules["bothways"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["bothways"])
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
