"""A guard's whole state, and `state.json`. Replacing that one file is what saves a guard."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock
from pydantic import TypeAdapter

from timberguard.errors import InputError, unknown
from timberguard.guarding.state.files import Files
from timberguard.guarding.state.records import Standing, Step
from timberguard.storage import plain, write_atomically

FORMAT_VERSION = 1
STATE_NAME = "state.json"
_STEP = TypeAdapter(Step)


@dataclass(frozen=True)
class Version:
    """A step in the list of all. Its place there numbers its training set."""

    action: str
    batch: int
    rows: int
    """In the training set."""
    files: list[str]
    """Those that it added. The first holds the step."""
    digest: str
    """Of this step and all before it."""


@dataclass(frozen=True)
class State:
    """What people have said is kept here, and not in a step, so that taking back a batch loses none of it."""

    seed: int
    classes: list[Any] = field(default_factory=list)
    """In the order in which they came."""
    answers: dict[int, list[int]] = field(default_factory=dict)
    """By a row's key, the codes of its answer and its second opinions."""
    decisions: dict[int, Standing] = field(default_factory=dict)
    """The user's own, by the hashes of the reporters."""
    versions: list[Version] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    """How the command reads this guard's tables."""

    def with_classes(self, classes: np.ndarray) -> Self:
        """A batch may bring a new class. One that has only strange ones is taken for the wrong table."""
        known, labels = self.classes, classes.tolist()
        if plain(labels) != labels:
            raise InputError("A guard takes labels that are texts, numbers or booleans.")
        new = [label for label in labels if label not in known]
        if known and (len(new) == len(labels) > 1 or isinstance(labels[0], str) != isinstance(known[0], str)):
            raise InputError(
                f"The batch has the label {new[0]!r}, and the guard's classes are {str(known)[:200]}."
            )
        return replace(self, classes=known + new)

    def code_of(self, label: Any) -> int:
        if np.ndim(label) != 0 or label not in self.classes:
            raise unknown("class", label, map(repr, self.classes))
        return self.classes.index(label)

    def codes_of(self, classes: np.ndarray) -> np.ndarray:
        return np.array([self.classes.index(label) for label in classes.tolist()])

    def with_step(self, step: Step, action: str, rows: int, added: list[str], files: Files) -> Self:
        name, text = f"step-{len(self.versions):05}", _STEP.dump_json(step, exclude={"verdicts"})
        table = pa.Table.from_pandas(step.verdicts.reset_index(), preserve_index=False)
        files.add(name, table.replace_schema_metadata({"step": text}))
        said = json.dumps([self.seed, self.answers, [version.digest for version in self.versions[-1:]]])
        digest = hashlib.sha256(text + said.encode() + step.held.tobytes()).hexdigest()[:32]
        return replace(
            self, versions=[*self.versions, Version(action, step.batch, rows, [name, *added], digest)]
        )

    def step(self, version: int, files: Files) -> Step:
        table = files.read(self.versions[version].files[0])
        verdicts = pd.DataFrame({name: table[name].to_numpy() for name in table.column_names})
        return replace(
            _STEP.validate_json(table.schema.metadata[b"step"]), verdicts=verdicts.set_index("position")
        )

    @classmethod
    def load(cls, folder: Path) -> "State":
        path = folder / STATE_NAME
        if not path.is_file():
            raise InputError(f"There is no guard in {folder}. Start one from a history.")
        try:
            saved = json.loads(path.read_bytes())
            if (version := saved.pop("format_version")) != FORMAT_VERSION:
                raise InputError(f"{path} has format {version}, and this timberguard reads {FORMAT_VERSION}.")
            return TypeAdapter(State).validate_python(saved)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged, or is not a guard's state ({error!r:.80}).") from error

    def save(self, folder: Path, files: Files) -> None:
        """Only what follows the folder's own last step is written, so no step there is ever lost."""
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".saving"):
            saved = State.load(folder).versions if (folder / STATE_NAME).exists() else []
            if saved != self.versions[: len(saved)]:
                raise InputError(
                    f"{folder} holds another guard, or one that has moved on since this one was loaded. "
                    "Load it again, or save to another folder."
                )
            if new := self.versions[len(saved) :]:
                files.write((name for version in new for name in version.files), folder)
                content = TypeAdapter(State).dump_python(self, mode="json")
                write_atomically(
                    folder / STATE_NAME, json.dumps({"format_version": FORMAT_VERSION, **content})
                )
