import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

from timberguard import scan


def test_a_class_without_rows_is_taken_out_of_the_probabilities():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), np.repeat(["ham", "spam"], 50)
    spam = rng.integers(1, 8, 100) / 8
    spam[0] = 0.5
    two = pd.DataFrame({"spam": spam, "ham": 1 - spam})
    three = (two / 2).assign(eggs=0.5).iloc[:, ::-1]
    three.iloc[0] = [1, 0, 0]
    assert_frame_equal(*(scan(X, y, probabilities=each, random_state=0) for each in (two, three)))
