"""prepare -> (impute) -> fit -> (simulate -> tally) -> section for each analysis, then one report.

A job's name ends in a digest of its options, data, code and package versions. See docs/pipeline.md.
"""

# Under `include` these names are the user's too, hence the underscores.
from bothways.pipeline import files as _files
from bothways.pipeline import workers as _workers

_workers.start_ahead(workflow, workflow.snakefile)  # before the slower imports
from bothways.pipeline.run import Run as _Run

_run = _Run(workflow, config, workflow.snakefile, refusal=WorkflowError, ancient=ancient)


# Snakemake deletes a rule's outputs before it runs, so the files in reports/ are not declared as any.
rule all:
    input:
        lambda _: _run.to_publish(checkpoints.data),
    output:
        str(_files.RECEIPT),
    log:
        "logs/bothways.publish.log",
    localrule: True
    threads: _run.publishing_threads
    params:
        command=lambda _: _run.command("publish"),
    conda:
        "envs/environment.yaml"
    shell:
        "RAYON_NUM_THREADS={threads} {params.command} bothways-publish {log}"


# The jobs depend on the data's content, so they are planned once other rules have made the data.
checkpoint data:
    input:
        lambda _: _run.to_wait_for(),
    output:
        touch(str(_files.DATA_READY)),
    localrule: True


# Only on a cluster is this a job of its own.
rule render:
    input:
        _run.inputs,
    output:
        expand("results/{{job}}.{name}", name=_files.STAGED),
    log:
        "logs/{job}.render.log",
    wildcard_constraints:
        job=_files.JOB,
    threads: _run.resource("threads", "render")
    resources:
        mem_mb=_run.resource("mem_mb", "render"),
        runtime=_run.resource("runtime", "render"),
    params:
        command=lambda _: _run.command("render"),
    conda:
        "envs/environment.yaml"
    shell:
        "RAYON_NUM_THREADS={threads} {params.command} {wildcards.job} {log}"


rule prepare:
    input:
        _run.inputs,
    output:
        "results/{job}.design.json",
        directory("results/{job}.design.bin"),
    log:
        "logs/{job}.prepare.log",
    wildcard_constraints:
        job=_files.JOB,
    priority: 2  # early stages first, so that no analysis is left to run alone at the end
    threads: _run.resource("threads", "prepare")
    resources:
        mem_mb=_run.resource("mem_mb", "prepare"),
        runtime=_run.resource("runtime", "prepare"),
    params:
        command=lambda _: _run.command("prepare"),
    conda:
        "envs/environment.yaml"
    shell:
        "POLARS_MAX_THREADS={threads} {params.command} {wildcards.job} {log}"


rule impute:
    input:
        _run.inputs,
    output:
        "results/{job}.imputed.json",
        directory("results/{job}.imputed.bin"),
    log:
        "logs/{job}.impute.log",
    wildcard_constraints:
        job=_files.JOB,
    priority: 2
    threads: _run.resource("threads", "prepare")
    resources:
        mem_mb=_run.resource("mem_mb", "prepare"),
        runtime=_run.resource("runtime", "prepare"),
    params:
        command=lambda _: _run.command("prepare"),
    conda:
        "envs/environment.yaml"
    shell:
        "POLARS_MAX_THREADS={threads} {params.command} {wildcards.job} {log}"


rule fit:
    input:
        _run.inputs,
    output:
        multiext("results/{job}", ".fits.json", ".draws.npz"),
    log:
        "logs/{job}.fit.log",
    wildcard_constraints:
        job=_files.JOB,
    priority: 1
    threads: _run.fitting_threads
    resources:
        mem_mb=_run.resource("mem_mb", "fit"),
        runtime=_run.resource("runtime", "fit"),
    params:
        command=lambda _: _run.command("fit"),
    conda:
        "envs/environment.yaml"
    shell:
        "BOTHWAYS_THREADS={threads} {params.command} {wildcards.job} {log}"


rule simulate:
    input:
        _run.inputs,
    output:
        "results/{job}.batch.npy",
    log:
        "logs/{job}.simulate.log",
    wildcard_constraints:
        job=_files.JOB,
    threads: 1
    resources:
        mem_mb=_run.resource("mem_mb", "simulate"),
        runtime=_run.resource("runtime", "simulate"),
    params:
        command=lambda _: _run.command("simulate"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"


rule tally:
    input:
        _run.inputs,
    output:
        "results/{job}.simulation.json",
    log:
        "logs/{job}.tally.log",
    wildcard_constraints:
        job=_files.JOB,
    threads: 1
    resources:
        mem_mb=_run.resource("mem_mb", "tally"),
        runtime=_run.resource("runtime", "tally"),
    params:
        command=lambda _: _run.command("tally"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"


rule section:
    input:
        _run.inputs,
    output:
        "results/{job}.section.json",
    log:
        "logs/{job}.section.log",
    wildcard_constraints:
        job=_files.JOB,
    threads: 1
    resources:
        mem_mb=_run.resource("mem_mb", "section"),
        runtime=_run.resource("runtime", "section"),
    params:
        command=lambda _: _run.command("section"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"
