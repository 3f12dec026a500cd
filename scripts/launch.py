"""launch.py CORES runs the Snakefile quietly on this machine, as profiles/default would, if it has anything to do.

Snakemake's command line always limits the rate of jobs, and its API need not. The limiter's timers keep a run alive for
a second after its last job starts, and multiply while jobs wait for a core, until they take a core themselves.
"""

import gc
import os
import sys
from pathlib import Path

gc.disable()  # imports make many objects and no garbage


def run_snakemake(cores: int) -> bool:
    from snakemake.api import SnakemakeApi
    from snakemake.scheduling.greedy import SchedulerSettings
    from snakemake.settings import types as settings
    from snakemake.settings.enums import Quietness, RerunTrigger

    from bothways.pipeline.fingerprints import SNAKEFILE

    with SnakemakeApi(settings.OutputSettings(quiet={Quietness.ALL})) as api:
        try:
            workflow = api.workflow(settings.ResourceSettings(cores=cores), snakefile=Path(SNAKEFILE))
            graph = workflow.dag(settings.DAGSettings(force_incomplete=True, rerun_triggers={RerunTrigger.MTIME}))
            gc.freeze()
            gc.enable()
            graph.execute_workflow(
                execution_settings=settings.ExecutionSettings(latency_wait=5, lock=False, keep_metadata=False),
                # Without a subsample, each job that ends has all waiting ones weighed again.
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy", subsample=cores + 4),
                scheduler_settings=SchedulerSettings(),
            )
        except Exception as error:
            api.print_exception(error)
            return False
    return True


if __name__ == "__main__":
    from bothways.pipeline import workers

    if not os.environ.get(workers.FOLDER_VARIABLE):  # as under `bothways verify`
        workers.start()
    from bothways.pipeline.run import has_work

    succeeded = not has_work() or run_snakemake(int(sys.argv[1]))
    gc.freeze()  # the last collection would take a tenth of a second
    sys.exit(0 if succeeded else 1)
