"""What a study has to say, as sections of text, tables and charts, apart from how it is drawn."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from timberguard.storage import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Text:
    """A paragraph. Its `tone` is "plain", "note" (small) or "warning"."""

    text: str
    tone: str = "plain"


@dataclass(frozen=True)
class Answer:
    """A reader's question, answered in a line and then in `points`, each a lead word and a sentence.

    Its `tone` is "bad", "warning", "good", "open" (nothing is shown either way) or "action".
    """

    question: str
    headline: str
    tone: str
    points: Sequence[tuple[str, str]] = ()
    code: str = ""
    note: str = ""


@dataclass(frozen=True)
class Terms:
    title: str
    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Link:
    """A sentence that ends in the name of a file beside the page."""

    text: str
    file: str


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    code: str


@dataclass(frozen=True)
class TableBlock:
    """The columns of `frame`, without its index.

    `formats` maps columns to format specifications such as ".1%", or to "share". Other floats get three
    decimals. A `folded` table is closed until the reader opens it. `marks` has a badge, or "", for each row.
    """

    title: str
    frame: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    folded: bool = False
    marks: Sequence[str] = ()


@dataclass(frozen=True)
class Bars:
    """Two bars for each row of `frame`, whose columns are its name, a baseline and the value that matters.

    Unlike a chart's, its text wraps. `limits` has the gate's threshold for each row.
    """

    title: str
    frame: pd.DataFrame
    format: str = "z.3f"
    marks: Sequence[str] = ()
    limits: Sequence[float] = ()


@dataclass(frozen=True)
class Chart:
    """The figure `timberguard.plots.<kind>.<kind>(frame, **options)`. The options are plain data."""

    title: str
    kind: str
    frame: pd.DataFrame
    options: Mapping[str, Any] = field(default_factory=dict)

    def draw(self) -> "Figure":
        return getattr(import_module(f"timberguard.plots.{self.kind}"), self.kind)(self.frame, **self.options)


Block = Text | Answer | Terms | Link | Bullets | Code | TableBlock | Bars | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def library_versions() -> dict[str, str]:
    libraries = ["timberguard", "scikit-learn", "numpy", "scipy", "pandas", "numba"]
    return {name: version(name) for name in libraries} | {"python": platform.python_version()}


@dataclass(frozen=True)
class Document:
    """A titled list of sections. `settings` records, as plain data, what produced them."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=library_versions)

    def to_dict(self) -> dict[str, Any]:
        sections = [
            {"title": section.title, "blocks": [_block_to_dict(block) for block in section.blocks]}
            for section in self.sections
        ]
        return {"format_version": FORMAT_VERSION, "command": "study", **vars(self), "sections": sections}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Document":
        sections = [
            Section(section["title"], [_block_from_dict(block) for block in section["blocks"]])
            for section in saved["sections"]
        ]
        return cls(saved["title"], sections, saved["subtitle"], saved["settings"], saved["versions"])


def block_name(block: Block | type) -> str:
    """What result.json and the page's template call a block."""
    kind = block if isinstance(block, type) else type(block)
    return kind.__name__.lower().removesuffix("block")


def _block_to_dict(block: Block) -> dict[str, Any]:
    saved = {"type": block_name(block), **vars(block)}
    if isinstance(block, TableBlock | Bars | Chart):
        saved["frame"] = plain(block.frame)
    return saved


def _block_from_dict(saved: Mapping[str, Any]) -> Block:
    parts = {name: value for name, value in saved.items() if name != "type"}
    if "frame" in parts:
        parts["frame"] = pd.DataFrame(parts["frame"])
    kinds = {block_name(kind): kind for kind in get_args(Block)}
    return kinds[saved["type"]](**parts)
