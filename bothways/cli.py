"""The `bothways` command. Subcommands import their libraries on use, so that --help is instant."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bothways.errors import EXIT_BAD_INPUT, InputError
from bothways.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 success; 2 bad config or data; 3 a fit did not converge (the report says which).",
)
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The config file, or its folder.")]
DEFAULT_CONFIG = Path("config.yaml")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(EXIT_BAD_INPUT) from None


def _config_file(path: Path) -> Path:
    return path / DEFAULT_CONFIG if path.is_dir() else path


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bothways {VERSION}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Fit a regression the frequentist way and the Bayesian way, and compare them in an HTML and PDF report.

    \b
    Start with:
      bothways init study --data cars.csv --formula "dist ~ speed"
      bothways run study
    """


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the project.")] = Path(),
    data: Annotated[Path | None, typer.Option(help="Your CSV, TSV, Excel, Parquet or Stata file.")] = None,
    formula: Annotated[str | None, typer.Option(help='An R formula, such as "dist ~ speed".')] = None,
    family: Annotated[str | None, typer.Option(help="The response's family. Default: from its values.")] = None,
    event: Annotated[str | None, typer.Option(help="The label that counts as a binomial success.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The Excel sheet.")] = None,
) -> None:
    """Start a project, for your data or the cars demo."""
    from bothways.commands.init import init_project

    with _plain_errors():
        settings = {"formula": formula, "family": family, "event": event, "sheet": sheet}
        typer.echo(init_project(folder, data, {key: value for key, value in settings.items() if value is not None}))


@app.command()
def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Validate everything and show how the data are read, without fitting."""
    from bothways.commands.check import check_project

    with _plain_errors():
        for text in check_project(_config_file(config)):
            typer.echo(text)


@app.command()
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="CONFIG -- SNAKEMAKE_ARGS", hidden=True)] = None,
    cores: Annotated[
        int | None, typer.Option("--cores", "-c", min=1, help="Jobs at a time. Default: all cores.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show Snakemake's own output.")] = False,
) -> None:
    """Fit what has changed and write reports/ in the config's folder.

    CONFIG is a file or its folder (default: config.yaml). Whatever follows -- goes to Snakemake:

    \b
      bothways run -- --dry-run
      bothways run -- --config seed=2
    """
    from bothways.commands.run import run_pipeline

    passed = list(arguments or [])
    config = Path(passed.pop(0)) if passed and not passed[0].startswith("-") else DEFAULT_CONFIG
    with _plain_errors():
        raise typer.Exit(run_pipeline(_config_file(config), cores or os.cpu_count() or 1, passed, verbose))


@app.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from bothways.config.json_schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
