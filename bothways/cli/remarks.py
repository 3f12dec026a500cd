"""What `verify` has to say besides whether the report repeats."""

from collections import Counter
from dataclasses import replace

from bothways.audit import paths
from bothways.audit.outcome import Outcome
from bothways.audit.published import Published
from bothways.cli.printed import own_subjects, printed_numbers
from bothways.cli.project import Project
from bothways.errors import counted, listing
from bothways.results import manifest

_NOT_IN_EXTRACTS = (
    "That the extracts come from the files whose hashes the report gives, and that the rows left out, their counts "
    "and any lagged values are right. To check these, give the original files with --data."
)


def with_project(
    outcome: Outcome, project: Project, ours: Published, strict: bool, checked_extracts: bool = False
) -> Outcome:
    """Adds what was found beside the report, and drops the agreements that are no finding."""
    seed = project.config["seed"]
    inputs, unchecked, loose_ends = dict(outcome.inputs), list(outcome.unchecked), []
    other_seed = project.given_seed not in (None, seed)
    if project.given_seed is None:
        if not inputs["config"]:  # it was compared with itself
            del inputs["config"]
        loose_ends.append(f"There is no {paths.CONFIG}, so the config in the report's manifest was used.")
    if other_seed:
        loose_ends.append(
            f"The config has seed {project.given_seed}, but the report was made with seed {seed}, and so was "
            f"recomputed with that. `bothways run` would replace it with a report from seed {project.given_seed}."
        )
    if unlisted := [name for name in project.published.unlisted() if name not in ours.manifest["outputs"]]:
        loose_ends.append(f"In the report's folder, but not part of it, and so not checked: {listing(unlisted)}.")
    if project.extracts and not checked_extracts:
        unchecked.insert(0, _NOT_IN_EXTRACTS)
        if not inputs["data"]:  # the hashes that an extract gives are its own word
            del inputs["data"]
    problems, notes = list(outcome.problems), [*project.notes, *outcome.notes]
    if strict:
        problems += loose_ends
    else:
        notes += loose_ends
    return replace(
        outcome,
        inputs=inputs,
        from_extracts=bool(project.extracts) and not checked_extracts,
        other_seed=other_seed,
        problems=problems,
        unchecked=unchecked,
        notes=notes,
    )


def with_cautions(outcome: Outcome, ours: Published) -> Outcome:
    """What a reader must know of a report even though it repeats."""
    cautions, notes = [], list(outcome.notes)
    if failed := manifest.failed_fits(ours.manifest):
        cautions.append(f"Note that {counted(len(failed), 'fit')} did not converge.")
        notes.append(f"Did not converge, so their numbers are unreliable even if they repeat: {'; '.join(failed)}.")
    differing = Counter((one.analysis, one.fit) for one in printed_numbers(own_subjects(ours)) if not one.consistent)
    if differing:
        cautions.append("Note that the report's own check of published numbers failed.")
    for (analysis, fit), count in differing.items():
        notes.append(
            f"{analysis}, {fit}: not consistent with {counted(count, 'number')} under the config's `published`."
        )
    return replace(outcome, cautions=cautions, notes=notes)
