"""The chain: the user's own steps from raw inputs to the data files, and the files that they read and write."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from bothways.audit import paths
from bothways.audit.archive import listed_hashes
from bothways.errors import InputError, quoted
from bothways.serial import file_digest

Role = Literal["code", "raw", "intermediate"]


def _inside(name: str) -> str:
    if not paths.stays_inside(name):
        raise ValueError("it points outside the bundle")
    return name


Name = Annotated[str, AfterValidator(_inside)]


class Step(BaseModel, frozen=True):
    rule: str
    code: list[Name]
    inputs: list[Name]
    outputs: list[Name]


class ChainFile(BaseModel, frozen=True):
    role: Role
    sha256: str
    packed: bool = True
    repeats: bool = True
    """False for an intermediate file that the author's own rebuild gave other bytes, as when it holds a date."""


class Chain(BaseModel, frozen=True):
    snakefile: Name
    steps: list[Step]
    """In an order in which they can run."""
    data: Annotated[dict[Name, str], Field(min_length=1)]
    """The data files that the steps make, each with its name in the manifest, which has its hash."""
    files: dict[Name, ChainFile]
    software: dict[str, str] = {}

    @property
    def withheld(self) -> list[str]:
        return [name for name, file in self.files.items() if not file.packed]

    def named(self, *roles: Role) -> list[str]:
        return [name for name, file in self.files.items() if file.role in roles]

    def is_step_code(self, name: str) -> bool:
        return any(name in step.code for step in self.steps)

    def steps_to(self, name: str) -> list[Step]:
        """The steps that lead to a file."""
        wanted = [name]
        found: list[Step] = []
        for step in reversed(self.steps):
            if any(overlaps(file, step.outputs) for file in wanted):
                found.insert(0, step)
                wanted += [*step.inputs, *step.code]
        return found

    def sources_of(self, name: str) -> list[str]:
        """The raw inputs and code that a file is made from."""
        read = [file for step in self.steps_to(name) for file in (*step.inputs, *step.code)]
        own = [file for file in self.named("raw", "code") if overlaps(file, read)]
        of_steps = [file for step in self.steps for file in (*step.inputs, *step.code)]
        return own + [file for file in self.named("raw", "code") if not overlaps(file, of_steps)]

    def damage(self, folder: Path) -> Iterator[str]:
        """How the files of an unpacked bundle depart from its two lists of hashes."""
        in_crate = listed_hashes(folder)
        if (folder / paths.CONFIG).is_file() and file_digest(folder / paths.CONFIG) != in_crate.get(paths.CONFIG):
            yield f"{paths.CONFIG} has changed: it does not have the hash that {paths.CRATE} gives."
        for name, file in self.files.items():
            if not (folder / name).is_file():
                if file.packed:
                    yield f"{name} is missing."
            elif file_digest(folder / name) != file.sha256:
                yield f"{name} has changed: it does not have the hash that {paths.CHAIN} gives."
            elif file.packed and in_crate.get(name) != file.sha256:
                yield f"{name} has changed: it does not have the hash that {paths.CRATE} gives."


def overlaps(name: str, others: Collection[str]) -> bool:
    """Whether it is one of the others, or holds or lies in one: a step may name a whole folder."""
    return any(Path(name).is_relative_to(other) or Path(other).is_relative_to(name) for other in others)


def recorded_chain(folder: Path) -> Chain | None:
    """The chain of an unpacked bundle, if it has one."""
    if not (folder / paths.CRATE).is_file():
        return None
    if not (folder / paths.CHAIN).is_file():
        if f'"{paths.CHAIN}"'.encode() in (folder / paths.CRATE).read_bytes():
            raise InputError(f"{paths.CHAIN} is missing from the bundle. Get a fresh copy.")
        return None
    try:
        return Chain.model_validate_json((folder / paths.CHAIN).read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        place = quoted(".".join(map(str, first["loc"])))
        raise InputError(f"{paths.CHAIN} is damaged at {place} ({first['msg']}). Get a fresh copy.") from None
