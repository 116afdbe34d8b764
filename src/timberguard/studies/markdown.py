"""Tables as Markdown, ready for the docs."""

import pandas as pd


def markdown_table(table: pd.DataFrame, digits: int = 3) -> str:
    """The table without its index, with floats rounded and missing values left blank."""
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(_cell(value, digits) for value in row) + " |" for row in rows)


def _cell(value: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.{digits}f}" if isinstance(value, float) else str(value).replace("|", r"\|")
