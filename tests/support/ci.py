"""Replays the shell steps of the workflow that `bothways init` writes."""

import os
import subprocess

import yaml

from support.projects import environment

WORKFLOW = ".github/workflows/report.yml"


def steps(project):
    return yaml.safe_load((project / WORKFLOW).read_bytes())["jobs"]["report"]["steps"]


def run_step(step, project, stand_ins, env):
    command = ["bash", "-e", "-c", f"{stand_ins}\n{step['run']}"]
    return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=400, check=False)


def replay(project, site, **variables):
    """The name of the first step that fails, or None; and the job's summary, followed by that step's errors.

    The wheel is already installed in `site`, so pip has nothing to do.
    """
    summary = project.parent / "summary.md"
    summary.write_text("")
    path = f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = environment(site, PATH=path, BOTHWAYS_SOURCE="the wheel", GITHUB_STEP_SUMMARY=str(summary), **variables)
    for step in steps(project):
        if "run" in step:
            done = run_step(step, project, "pip() { :; }", env)
            if done.returncode:
                return step["name"], summary.read_text(encoding="utf-8") + done.stderr
    return None, summary.read_text(encoding="utf-8")
