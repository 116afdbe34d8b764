"""From users' tables and labels to numbers, and back."""

from timberguard.encoding.containers import as_rows, as_table, take_rows
from timberguard.encoding.features import FeatureEncoder
from timberguard.encoding.labels import LabelCoding, refuse_continuous
from timberguard.encoding.memory import check_fits, dense

__all__ = [
    "FeatureEncoder",
    "LabelCoding",
    "as_rows",
    "as_table",
    "check_fits",
    "dense",
    "refuse_continuous",
    "take_rows",
]
