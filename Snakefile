"""prepare -> (impute) -> fit -> (simulate -> tally) -> section for each analysis, then one report.

Only prepare and render use several threads. In a fit they would change the low bits of a sum.
A job's name ends in a digest of its options, data, code and package versions. See docs/pipeline.md.
"""

from bothways.pipeline.files import JOB, STAGED
from bothways.pipeline.plan import StartedPlan, plan_or_exit

given = workflow.config_settings
in_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
plan = StartedPlan(in_conda) if workflow.remote_exec else plan_or_exit(given.configfiles, given.config, in_conda)


wildcard_constraints:
    job=JOB,


onstart:
    plan.start(local=workflow.local_exec)


onsuccess:
    plan.finish()


onerror:
    plan.fail()


# Snakemake deletes a rule's outputs before it runs, so the files in reports/ are not declared as any.
rule all:
    input:
        expand("results/{job}.{name}", job=plan.report, name=STAGED),
    log:
        f"logs/{plan.report}.publish.log",
    localrule: True
    params:
        command=lambda _: f"{plan.command('publish')} {plan.report}",
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {log}"


rule render:
    default_target: plan.is_published
    input:
        plan.after(plan.report),
    output:
        rules.all.input,
    log:
        f"logs/{plan.report}.render.log",
    threads: plan.resource("threads", "render")
    resources:
        mem_mb=plan.resource("mem_mb", "render"),
        runtime=plan.resource("runtime", "render"),
    params:
        command=lambda _: f"{plan.command('render')} {plan.report}",
    conda:
        "envs/environment.yaml"
    shell:
        "RAYON_NUM_THREADS={threads} {params.command} {log}"


rule prepare:
    output:
        "results/{job}.design.json",
        directory("results/{job}.design.bin"),
    log:
        "logs/{job}.prepare.log",
    priority: 2  # early stages first, so that no analysis is left to run alone at the end
    threads: plan.resource("threads", "prepare")
    resources:
        mem_mb=plan.resource("mem_mb", "prepare"),
        runtime=plan.resource("runtime", "prepare"),
    params:
        command=lambda _: plan.command("prepare"),
    conda:
        "envs/environment.yaml"
    shell:
        "POLARS_MAX_THREADS={threads} {params.command} {wildcards.job} {log}"


use rule prepare as impute with:
    input:
        lambda wildcards: plan.after(wildcards.job),
    output:
        "results/{job}.imputed.json",
        directory("results/{job}.imputed.bin"),
    log:
        "logs/{job}.impute.log",


rule fit:
    input:
        lambda wildcards: plan.after(wildcards.job),
    output:
        multiext("results/{job}", ".fits.json", ".draws.npz"),
    log:
        "logs/{job}.fit.log",
    priority: 1
    threads: 1
    resources:
        mem_mb=plan.resource("mem_mb", "fit"),
        runtime=plan.resource("runtime", "fit"),
    params:
        command=lambda _: plan.command("fit"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"


rule simulate:
    input:
        lambda wildcards: plan.after(wildcards.job),
    output:
        "results/{job}.batch.npy",
    log:
        "logs/{job}.simulate.log",
    threads: 1
    resources:
        mem_mb=plan.resource("mem_mb", "simulate"),
        runtime=plan.resource("runtime", "simulate"),
    params:
        command=lambda _: plan.command("simulate"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"


rule tally:
    input:
        lambda wildcards: plan.after(wildcards.job),
    output:
        "results/{job}.simulation.json",
    log:
        "logs/{job}.tally.log",
    threads: 1
    resources:
        mem_mb=plan.resource("mem_mb", "tally"),
        runtime=plan.resource("runtime", "tally"),
    params:
        command=lambda _: plan.command("tally"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"


rule section:
    input:
        lambda wildcards: plan.after(wildcards.job),
    output:
        "results/{job}.section.json",
    log:
        "logs/{job}.section.log",
    threads: 1
    resources:
        mem_mb=plan.resource("mem_mb", "section"),
        runtime=plan.resource("runtime", "section"),
    params:
        command=lambda _: plan.command("section"),
    conda:
        "envs/environment.yaml"
    shell:
        "{params.command} {wildcards.job} {log}"
