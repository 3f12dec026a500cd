"""The software that a chain's scripts ask for, at the versions that are installed."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import packages_distributions, version
from pathlib import Path

_IMPORT = re.compile(r"^\s*(?:import|from)\s+(\w+)", re.MULTILINE)
_R_PACKAGE = re.compile(r"""(?:library|require)\(["']?([A-Za-z][\w.]*)|([A-Za-z][\w.]*)::""")
_R_VERSIONS = (
    "cat('R', format(getRversion()), '\\n');"
    "for (p in commandArgs(TRUE)) if (nzchar(system.file(package = p))) cat(p, format(packageVersion(p)), '\\n')"
)


def software(code: Sequence[Path]) -> dict[str, str]:
    r_scripts = [path for path in code if path.suffix.lower() in (".r", ".rmd")]
    python_scripts = [path for path in code if path.suffix.lower() in (".py", ".smk", "")]
    return _python_packages(python_scripts) | _r_packages(r_scripts)


def _python_packages(scripts: Sequence[Path]) -> dict[str, str]:
    modules = {module for path in scripts for module in _IMPORT.findall(path.read_text("utf-8", "replace"))}
    providers = packages_distributions()
    names = {name for module in modules - {"bothways"} for name in providers.get(module, [])}
    return {name: version(name) for name in sorted(names)}


def _r_packages(scripts: Sequence[Path]) -> dict[str, str]:
    if not scripts or not shutil.which("Rscript"):
        return {}
    names = {"".join(found) for path in scripts for found in _R_PACKAGE.findall(path.read_text("utf-8", "replace"))}
    command = ["Rscript", "--no-init-file", "-e", _R_VERSIONS, *sorted(names)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.findall(r"^(\S+) ([\d.]+) $", done.stdout, re.MULTILINE)
    return {name if name == "R" else f"{name} (R)": number for name, number in found}
