import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from timberguard.geometry.points import place


@pytest.mark.parametrize(
    ("first_letter", "n_letters", "word_length", "space"),
    [("一", 200, 2, ""), ("あ", 70, 3, ""), ("ก", 46, 4, ""), ("ж", 25, 5, " ")],
    ids=["Chinese", "Japanese", "Thai", "Russian"],
)
def test_texts_that_share_words_lie_together(first_letter, n_letters, word_length, space):
    rng = np.random.default_rng(0)
    letters = [chr(ord(first_letter) + step) for step in range(n_letters)]
    words = ["".join(rng.choice(letters, word_length)) for _ in range(50)]
    topics = np.arange(300) % 2
    chosen = [[*rng.choice(words[5 * topic :][:5], 3), *rng.choice(words[10:], 4)] for topic in topics]
    placed = place(pd.DataFrame({"text": [space.join(rng.permutation(text)) for text in chosen]}))
    assert cross_val_score(KNeighborsClassifier(), placed.points[placed.point], topics).mean() > 0.9
