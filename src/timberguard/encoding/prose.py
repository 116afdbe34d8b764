"""Telling prose from categories, and splitting it into words."""

import re

import pandas as pd

from timberguard.encoding.features import MOST_INDICATORS

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters: scripts that put no space between words.
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]{{1,3}}")
_WORD_OR_CHARACTER = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_CHARACTER_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


def is_prose(column: pd.Series) -> bool:
    """Too many values for a category, and several words to a value. Three unspaced characters are a word."""
    values = column.iloc[:10_000].dropna().astype(str).drop_duplicates()
    return len(values) > MOST_INDICATORS and values.map(_WORD.findall).map(len).mean() >= 2.5


def terms(text: str) -> list[str]:
    """Words, and where a script does not mark them, character unigrams and bigrams."""
    return _WORD_OR_CHARACTER.findall(text.lower()) + _CHARACTER_PAIR.findall(text)
