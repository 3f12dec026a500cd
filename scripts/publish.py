"""The report, once staged, -> reports/. Fails, after publishing, if a fit did not converge."""

from bothways.errors import EXIT_NOT_CONVERGED
from bothways.pipeline import files, publish
from bothways.pipeline.job import Spec, give_up, read_spec, run_job
from bothways.results.manifest import failed_fits, read_manifest


def main(job: str, spec: Spec) -> None:
    if spec["renders"]:
        from bothways.pipeline.render import report_files  # a login node need not load the libraries

        publish.stage(spec["report"], report_files(read_spec(spec["report"])))
    print(*publish.publish(spec["report"]), publish.summary(), sep="\n")
    publish.prune(spec["jobs"])
    if failed := failed_fits(read_manifest(files.REPORTS) or {}):
        give_up(
            job, f"the report is written, but these fits did not converge: {'; '.join(failed)}.", EXIT_NOT_CONVERGED
        )
    publish.write_receipt(spec["report"])


if __name__ == "__main__":
    run_job(main)
