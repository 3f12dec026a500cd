"""The user's rules that make data files. `rules` are Snakemake's."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bothways.config.schema import Config
from bothways.errors import InputError, quoted
from bothways.pipeline import files
from bothways.serial import file_digest, file_stamp, is_unchanged, write_bytes

_SOURCES = files.RESULTS / "bothways-sources.json"
_DEEPEST = 20  # a rule with wildcards can seem to make its own input, without end


def made_files(config: Config, folder: Path, rules: Sequence[Any]) -> list[str]:
    """The config's files that some rule makes, spelt as that rule spells them."""
    named = (name for analysis in config.analyses.values() for name in (analysis.data, analysis.predict))
    made = []
    for path in dict.fromkeys(folder / name for name in named if isinstance(name, str)):
        spellings = (os.path.relpath(path), str(path.resolve()), f"./{os.path.relpath(path)}")
        made += [name for name in spellings if _makers(name, rules)][:1]
    return list(dict.fromkeys(made))


def require_sources(name: str, rules: Sequence[Any]) -> None:
    """Snakemake passes over a rule that lacks an input if a later file exists, and would call the report current."""
    if lacking := _lacking(name, rules, _DEEPEST):
        source, rule = lacking
        raise InputError(
            f"there is no file {quoted(source)}, which the rule {quoted(rule)} needs on the way to {quoted(name)}. "
            "Restore it, or correct its name in the rule."
        )


def refuse_backdated(made: Sequence[str], rules: Sequence[Any], remember: bool) -> None:
    """Snakemake goes by dates, so it keeps a file whose source was replaced by an older one, as from an archive."""
    known = json.loads(_SOURCES.read_bytes()) if _SOURCES.exists() else {}
    found = {}
    for source, name, rule in dict.fromkeys(link for data in made for link in _links(data, rules, _DEEPEST)):
        path, date = Path(source), Path(name).lstat().st_mtime_ns
        key = f"{source} -> {name} of {date}"
        stamp = file_stamp(path)
        if key in known and is_unchanged(path, *known[key]):
            found[key] = [known[key][0], stamp]
        elif key in known and path.stat().st_mtime_ns <= date:
            raise InputError(
                f"{quoted(source)} has changed, but its date is older than that of {quoted(name)}, so Snakemake would "
                f"keep that file. Run once with `--forcerun {rule}`, as in `bothways run -- --forcerun {rule}`."
            )
        elif remember:
            found[key] = [file_digest(path), stamp]
    if remember and found:
        write_bytes(_SOURCES, json.dumps(found).encode())


def _links(name: str, rules: Sequence[Any], depth: int) -> Iterator[tuple[str, str, str]]:
    """Each source, what is made from it and by which rule, on the way to `name`. Only files that exist count."""
    makers = _makers(name, rules) if depth else []
    if len(makers) != 1:
        return
    (rule,) = makers
    scripts = [os.path.relpath(Path(str(rule.basedir), rule.script))] if rule.script else []
    for source in (*_inputs(rule, name), *scripts):
        if Path(source).is_file() and Path(name).is_file():
            yield source, name, rule.name
        yield from _links(source, rules, depth - 1)


def _makers(name: str, rules: Sequence[Any]) -> list[Any]:
    return [rule for rule in rules if rule.is_producer(name)]


def _lacking(name: str, rules: Sequence[Any], depth: int) -> tuple[str, str] | None:
    """A missing file that no rule makes, and the rule that needs it; unless some rule can make `name`."""
    makers = _makers(name, rules) if depth else []
    if Path(name).exists():  # a pattern may match a file that is not meant to be made
        makers = [rule for rule in makers if not rule.has_wildcards()]
    found = [_lacking_input(rule, name, rules, depth) for rule in makers]
    return found[0] if found and all(found) else None


def _lacking_input(rule: Any, name: str, rules: Sequence[Any], depth: int) -> tuple[str, str] | None:
    for source in _inputs(rule, name):
        if not Path(source).exists() and not _makers(source, rules):
            return source, rule.name
        if lacking := _lacking(source, rules, depth - 1):
            return lacking
    return None


def _inputs(rule: Any, name: str) -> list[str]:
    """The local files whose changes the rule follows."""
    try:
        inputs = rule.expand_input(rule.get_wildcards(name))[0]
    except Exception:  # of the user's input function. Snakemake reports it, if it needs this rule.
        return []
    return [str(given) for given in inputs if not (given.is_storage or given.is_ancient)]
