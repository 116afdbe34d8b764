"""A study's text and tables as Markdown. Charts are left to the page."""

import re
from collections.abc import Iterable

from timberguard.report.document import Block, Bullets, Code, Document, TableBlock, Text
from timberguard.report.tables import formatted_columns, formatted_rows


def to_markdown(study: Document) -> str:
    parts = [f"# {_literal(study.title)}", _literal(study.subtitle)]
    for section in study.sections:
        if blocks := [text for block in section.blocks if (text := _block(block))]:
            parts += [f"## {_literal(section.title)}", *blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Text():
            return _literal(block.text)
        case Bullets():
            return _heading(block.title) + "\n".join(f"- {_literal(item)}" for item in block.items)
        case Code():
            return f"```\n{block.code}\n```"
        case TableBlock():
            return _heading(block.title) + table_markdown(block)
    return ""


def _heading(title: str) -> str:
    return f"### {_literal(title)}\n\n" if title else ""


def table_markdown(table: TableBlock) -> str:
    columns = formatted_columns(table)
    rule = "|" + "".join("--:|" if column.numeric else "---|" for column in columns)
    return "\n".join([_row(column.name for column in columns), rule, *map(_row, formatted_rows(columns))])


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(map(_literal, texts))} |"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*<\[|$]", r"\\\g<0>", " ".join(text.split()))
