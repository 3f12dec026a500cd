"""Includes the user's Snakefile. In a forced dry run, it writes down the jobs that lead to the data files."""

import json as _json
import os as _os
import sys as _sys

_request = _json.loads(_os.environ["BOTHWAYS_TRACE"])
_opened = set()


def _note_opening(event, arguments):
    if event == "open" and isinstance(arguments[0], str | _os.PathLike):
        _opened.add(_os.path.abspath(arguments[0]))


def _write(**record):
    with open(_request["record"], "a", encoding="utf-8") as file:
        print(_json.dumps(record, default=str), file=file)


def _is_declared_output(name):
    """A pattern that starts with a wildcard, as in a rule that unpacks any file, says nothing about this one."""
    products = (product for rule in workflow.rules for product in rule.output)
    return any(product.match(name) for product in products if not product.startswith("{"))


def _note_job(record):
    if getattr(record, "event", None) == "job_info":
        own = workflow.get_rule(record.rule_name)
        named = [str(name) for name in (own.script, own.notebook, own.conda_env) if name and not callable(name)]
        _write(
            name=record.rule_name,
            inputs=record.input,
            outputs=record.output,
            declared=[name for name in record.input if _is_declared_output(name)],
            named=[_os.path.join(str(own.basedir), name) for name in named],
            wildcards=record.wildcards,
            command=record.shellcmd or "",
        )
    return True


_sys.addaudithook(_note_opening)


include: _request["snakefile"]


_write(
    sources=[*map(str, workflow.included), *map(str, workflow.configfiles)],
    opened=sorted(_opened | {getattr(module, "__file__", None) or "" for module in list(_sys.modules.values())}),
)
logger.addFilter(_note_job)


rule bothways_trace:
    input:
        _request["data"],
