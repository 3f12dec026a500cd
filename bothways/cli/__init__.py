"""The `bothways` command. Subcommands import their libraries on use, so that --help is instant."""

import json
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bothways.errors import EXIT_BAD_INPUT, EXIT_CHANGED, InputError, quoted, storage_problem
from bothways.version import VERSION

if TYPE_CHECKING:
    from bothways.audit.outcome import Outcome

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 success; 1 not verified, or changed (verify, diff); 2 bad config or data; "
    "3 a fit did not converge (the report says which).",
)
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The config file, or its folder.")]
Cores = Annotated[int | None, typer.Option("--cores", "-c", min=1, help="Jobs at a time. Default: all cores.")]
OtherConfig = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The report's config, if it is not DIR/config.yaml.")
]
MarkdownFile = Annotated[Path | None, typer.Option("--markdown", metavar="FILE", help="Write the summary as Markdown.")]
JsonFile = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write every verdict as JSON.")]
DEFAULT_CONFIG = Path("config.yaml")
UNDATED = datetime(1980, 1, 1)  # an RO-Crate must have a date, and today's would change the bytes


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(EXIT_BAD_INPUT) from None
    except OSError as error:
        problem = storage_problem(error)
        if problem is None and error.filename is None:
            raise
        problem = problem or f"cannot use {quoted(error.filename)}: {error.strerror}."
        typer.echo(f"Error: {problem}", err=True)
        raise typer.Exit(EXIT_BAD_INPUT) from None
    except KeyboardInterrupt:
        typer.echo("Stopped.", err=True)
        raise typer.Exit(128 + signal.SIGINT) from None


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
    data: Annotated[
        Path | None, typer.Option(help="Your CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or .rds file.")
    ] = None,
    formula: Annotated[str | None, typer.Option(help='An R formula, such as "dist ~ speed".')] = None,
    family: Annotated[str | None, typer.Option(help="The response's family. Default: from its values.")] = None,
    event: Annotated[str | None, typer.Option(help="The label that counts as a binomial success.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The Excel sheet.")] = None,
    workflow: Annotated[
        bool, typer.Option("--workflow", help="Add a Snakefile that cleans the raw data and typesets a manuscript.")
    ] = False,
) -> None:
    """Start a project, for your data or the cars demo."""
    with _plain_errors():
        from bothways.cli.init import init_project

        settings = {"formula": formula, "family": family, "event": event, "sheet": sheet}
        given = {key: value for key, value in settings.items() if value is not None}
        typer.echo(init_project(folder, data, given, workflow))


@app.command()
def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Validate everything and show how the data are read, without fitting."""
    with _plain_errors():
        from bothways.cli.check import check_project

        for text in check_project(_config_file(config)):
            typer.echo(text)


@app.command()
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="CONFIG -- SNAKEMAKE_ARGS", hidden=True)] = None,
    cores: Cores = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show Snakemake's own output.")] = False,
) -> None:
    """Fit what has changed and write reports/ in the config's folder.

    CONFIG is a file or its folder (default: config.yaml). Whatever follows -- goes to Snakemake:

    \b
      bothways run -- --dry-run
      bothways run -- --config seed=2
    """
    passed = list(arguments or [])
    config = Path(passed.pop(0)) if passed and not passed[0].startswith("-") else DEFAULT_CONFIG
    with _plain_errors():
        from bothways.cli.run import run_pipeline

        raise typer.Exit(run_pipeline(_config_file(config), cores or os.cpu_count() or 1, passed, verbose))


@app.command()
def verify(
    target: Annotated[Path, typer.Argument(metavar="DIR|BUNDLE", help="A project's folder, or a bundle.")] = Path(),
    config: OtherConfig = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="An original data file that is not there, or a folder of them."),
    ] = None,
    tables_only: Annotated[
        bool, typer.Option("--tables-only", help="Skip the pages, which another release may word differently.")
    ] = False,
    rebuild: Annotated[
        bool,
        typer.Option("--rebuild", help="Also make the data from the raw inputs. This RUNS the project's own code."),
    ] = False,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Also fail for a file in reports/ that is not the report's, and for a config that is missing or has "
            "another seed. For CI.",
        ),
    ] = False,
    published: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Check a paper's numbers: a YAML file with each analysis's `published` key."),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where the page of --published goes. Default: NAME-check.html beside it."),
    ] = None,
    cores: Cores = None,
    markdown: MarkdownFile = None,
    json_file: JsonFile = None,
) -> None:
    """Recompute a report in a scratch folder, and compare it with the published one."""
    with _plain_errors():
        from bothways.cli.printed import paper_at
        from bothways.cli.verify import verify_target

        if page and not published:
            raise InputError("--page says where the page of --published goes. Give that too.")
        paper = paper_at(published, page) if published else None
        if paper and paper.page.resolve() in [path.resolve() for path in (markdown, json_file) if path]:
            raise InputError(f"the page and a summary would both be {quoted(paper.page)}. Give each its own file.")
        jobs = cores or os.cpu_count() or 1
        _conclude(
            lambda: verify_target(
                target, config, data or [], tables_only, jobs, rebuild=rebuild, strict=strict, paper=paper
            ),
            markdown,
            json_file,
        )


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A folder of reports, its project, or a bundle.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another.")],
    markdown: MarkdownFile = None,
    json_file: JsonFile = None,
) -> None:
    """Compare the numbers of two reports, and say what they were made from."""
    with _plain_errors():
        from bothways.cli.diff import diff_reports

        _conclude(lambda: diff_reports(old, new), markdown, json_file)


def _conclude(compare: Callable[[], "Outcome"], markdown: Path | None, json_file: Path | None) -> None:
    from bothways.audit import summary
    from bothways.cli.project import check_output, is_stream, write_text

    if markdown and not is_stream(markdown):
        check_output(markdown, "a Markdown summary", summary.is_markdown_summary)
    if json_file and not is_stream(json_file):
        check_output(json_file, "a JSON summary", summary.is_json_summary)
        if markdown and markdown.resolve() == json_file.resolve():
            raise InputError("--markdown and --json name the same file. Give each its own.")
    outcome = compare()
    typer.echo(summary.as_text(outcome))
    if markdown:
        write_text(markdown, summary.as_markdown(outcome))
    if json_file:
        write_text(json_file, summary.as_json(outcome))
    raise typer.Exit(0 if outcome.passed else EXIT_CHANGED)


@app.command()
def bundle(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.zip", help="The archive to write.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")] = Path(),
    config: OtherConfig = None,
    whole_files: Annotated[
        bool, typer.Option("--whole-files", help="Pack the data files as they are, not just the rows and columns used.")
    ] = False,
    without_data: Annotated[bool, typer.Option("--without-data", help="Keep only the data's hashes.")] = False,
    with_raw: Annotated[
        bool | None,
        typer.Option(
            "--with-raw/--without-raw",
            show_default=False,
            help="Pack the raw and intermediate inputs of your own rules, or only their hashes. Default: ask.",
        ),
    ] = None,
    without_chain: Annotated[
        bool, typer.Option("--without-chain", help="Leave out your own rules, their scripts and their inputs.")
    ] = False,
    no_rebuild: Annotated[
        bool, typer.Option("--no-rebuild", help="Do not try your rules in a scratch copy first.")
    ] = False,
    date: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], show_default=False, help="The date of publication to record.")
    ] = UNDATED,
    terms: Annotated[
        str, typer.Option("--license", show_default=False, help="The licence to record, such as CC-BY-4.0.")
    ] = "No licence is stated.",
) -> None:
    """Write one archive from which someone else can verify the report."""
    with _plain_errors():
        from bothways.cli.bundle import ChainOptions, Packing, write_bundle

        if whole_files and without_data:
            raise InputError("give --whole-files or --without-data, not both.")
        packing = Packing.WHOLE_FILES if whole_files else Packing.NOTHING if without_data else Packing.EXTRACTS
        if with_raw and (without_data or without_chain):
            raise InputError("--with-raw cannot go with --without-data or --without-chain.")
        chain = ChainOptions(not without_chain, False if without_data else with_raw, not no_rebuild)
        typer.echo(write_bundle(folder, config, output, packing, chain, date.date().isoformat(), terms))


@app.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    with _plain_errors():
        from bothways.config.schema import json_schema

        typer.echo(json.dumps(json_schema(), indent=2))
