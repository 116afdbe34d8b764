"""The risk paper's two differences."""

from collections.abc import Sequence

import pandas as pd


def delta(scores: pd.DataFrame, column: str, reference: pd.Series, within: Sequence[str]) -> pd.Series:
    """Each line's `column`, less that of the line in the mask `reference` that agrees on `within`.

    With the undefended model as the reference, within an attack, this is delta-ref. With the clean
    labels as the reference, within a model, it is delta-self.
    """
    baseline = scores[column].where(reference).groupby([scores[key] for key in within]).transform("mean")
    return scores[column] - baseline
