"""What the Snakefile's rules ask while Snakemake builds its graph of jobs. It only reads `workflow`."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from bothways.errors import EXIT_BAD_INPUT, InputError, storage_problem
from bothways.pipeline import files, fingerprints, given_config, problems, publish, resources, upstream, workers
from bothways.pipeline.plan import Plan, StartedPlan, publication_rendered
from bothways.serial import write_bytes

_handed_on: list[Future[Plan]] = []
"""The plan that `has_work` began, until the Snakefile takes it."""


def has_work() -> bool:
    """Asked before Snakemake is loaded, which takes longer than finding out. A first plan is made meanwhile."""
    with _plain_errors(lambda _: SystemExit(1)):
        config, folder = given_config.own_config([], {})
        fingerprints.all_versions()  # whose imports must not race with Snakemake's
        planning = ThreadPoolExecutor(1).submit(Plan, config, folder)
        if files.RECEIPT.exists():
            plan = planning.result()
            _lock(files.RESULTS.resolve())
            if publish.is_published(plan.report):
                plan.previewer.remember()
                return False
    _handed_on.append(planning)
    return True


class Run:
    def __init__(
        self,
        workflow: Any,
        config: Mapping[str, Any],
        snakefile: str,
        refusal: type[Exception],
        ancient: Callable[[str], str],
    ) -> None:
        """`refusal` and `ancient` are Snakemake's WorkflowError and flag, as the library does not import it."""
        self.workflow = workflow
        self.refusal = refusal
        self.ancient = ancient
        self.in_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        self.is_alone = snakefile == workflow.main_snakefile
        self.plans: dict[int, Plan] = {}
        """By the date when the data were ready. A user's checkpoint can have them remade after a first plan."""
        self.started: dict[str, list[str]] = {}
        """The inputs of the publication, for each report whose plan has been acted on."""
        self.after_data: list[str] = []
        if not workflow.is_main_process:  # it does one job of a run that has been planned
            return
        settings = workflow.config_settings
        with _plain_errors(refusal):
            if _handed_on:
                plan = self.plans[0] = _handed_on.pop().result()
                self.config, self.folder = plan.config, plan.folder
            elif self.is_alone:
                self.config, self.folder = given_config.own_config(settings.configfiles, settings.config)
                self._plan()  # an error in an input function would come with a traceback
            else:
                self.config, self.folder = given_config.module_config(config, workflow.configfiles, settings.config)
            files.require_room(Path())

    def to_wait_for(self) -> list[str]:
        """The inputs of the checkpoint `data`."""
        if not self.workflow.is_main_process:
            return []
        made = self._made_data()
        return [*made, str(_trigger(files.DATA_READY, is_due=not all(map(os.path.exists, made))))]

    def _made_data(self) -> list[str]:
        """The data files that the user's rules make."""
        return [] if self.is_alone else upstream.made_files(self.config, self.folder, list(self.workflow.rules))

    def to_publish(self, data_checkpoint: Any) -> list[str]:
        """The inputs of `all`. They bring every other job into the graph."""
        if not self.workflow.is_main_process:  # it does a later rule's job, for which the report is ready
            return []
        with _plain_errors(self.refusal):
            if self._does_jobs():
                self._take_folder()
            if made := self._made_data():
                for name in made:
                    upstream.require_sources(name, list(self.workflow.rules))
                data_checkpoint.get()  # raises until the data are made; Snakemake then asks again
                upstream.refuse_backdated(made, list(self.workflow.rules), remember=self._does_jobs())
                # Only the data's content counts, and that is in the jobs' names.
                self.after_data = [self.ancient(name) for name in (*made, str(files.DATA_READY))]
            plan = self._plan()
            if plan.report not in self.started:
                self.started[plan.report] = self._start(plan)
            return [*self.started[plan.report], *self.after_data]

    def publishing_threads(self, wildcards: Any) -> int:
        analyses = len(self.config.analyses) if self.workflow.is_main_process else 0
        return resources.to_render([resources.Shape()] * analyses).threads

    def fitting_threads(self, wildcards: Any) -> int:
        """A wide fit can use several, though not as well as other analyses would."""
        is_one_of_many = self.workflow.is_main_process and len(self.config.analyses) > 1
        return 1 if is_one_of_many else self.resource("threads", "fit")(wildcards)

    def inputs(self, wildcards: Any) -> list[str]:
        return self._plan_with(wildcards.job).after(wildcards.job) or self.after_data

    def resource(self, name: str, rule: str) -> Callable[..., int]:
        """A field of Needs, as the function that Snakemake calls for each job of a rule. A retry gets twice as much."""

        def of(wildcards: Any, attempt: int = 1) -> int:
            amount = getattr(self._plan_with(wildcards.job).needs(rule, wildcards.job), name)
            return amount if name == "threads" else amount << (attempt - 1)

        return of

    def command(self, script: str) -> str:
        return workers.command(script, self.in_conda)

    def _plan(self) -> Plan:
        date = files.DATA_READY.stat().st_mtime_ns if self.after_data else 0
        if date not in self.plans:
            is_planner = self.workflow.is_main_process
            self.plans[date] = Plan(self.config, self.folder, self.in_conda) if is_planner else StartedPlan()
        return self.plans[date]

    def _plan_with(self, job: str) -> Plan:
        return next((plan for plan in self.plans.values() if job in plan.jobs), None) or self._plan()

    def _does_jobs(self) -> bool:
        """Not in a dry run, nor for --dag, --report, --summary and the like, which have no executor."""
        return self.workflow.executor_plugin is not None and not self.workflow.dryrun

    def _take_folder(self) -> None:
        if not self.workflow.local_exec:
            problems.tell_supervisor(problems.ON_CLUSTER)
            workers.stop()
        _lock(files.RESULTS.resolve())

    def _start(self, plan: Plan) -> list[str]:
        """On one machine `all` also renders. Snakemake lingers for a second after it starts its last job."""
        is_due = not (files.RECEIPT.exists() and publish.is_published(plan.report))
        will_run = is_due or self.workflow.dag_settings.forceall
        # Without work the inputs stay as they were, or Snakemake would take their change for a reason to run.
        renders = self.workflow.local_exec if will_run else publication_rendered()
        if self._does_jobs():
            forks = self.workflow.local_exec and not self.in_conda and not os.environ.get(workers.FOLDER_VARIABLE)
            write_bytes(files.WORKERS, os.fsencode(workers.start() if forks and will_run else ""))
            publish.refuse_foreign_files(plan.report)
            plan.save(renders)
        staged = [str(files.result(plan.report, name)) for name in files.STAGED]
        return [*(plan.after(plan.report) if renders else staged), str(_trigger(files.RECEIPT, is_due))]


@contextmanager
def _plain_errors(refusal: Callable[[str], BaseException]) -> Iterator[None]:
    try:
        yield
        return
    except InputError as error:
        problem = problems.Problem(str(error), EXIT_BAD_INPUT)
    except _BusyError:
        problem = problems.Problem("another run is working in this folder. Wait for it to end.", 1)
    except OSError as error:
        if not (message := storage_problem(error)):
            raise
        problem = problems.Problem(message, EXIT_BAD_INPUT)
    problems.tell_supervisor(problems.REFUSAL, problem.encoded())
    raise refusal(problem.message) from None


def _trigger(output: Path, is_due: bool) -> Path:
    """An input that is newer than `output` just while its rule is due to run. Every set of rerun triggers sees that.

    Snakemake does not remake a missing file if later ones exist, and overlooks a new date on the same bytes.
    """
    path = Path(".snakemake", "bothways", f"{output.name}.due")
    now = time.time()
    if is_due or not path.exists():
        write_bytes(path, str(now).encode())
    date = 0.0
    if is_due:
        date = max(now, output.stat().st_mtime + 0.001) if output.exists() else now
    os.utime(path, (date, date))
    return path


class _BusyError(Exception):
    pass


@cache
def _lock(folder: Path) -> None:
    """The system drops this lock when the process dies, unlike Snakemake's, which outlives a kill."""
    folder.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _BusyError from None
