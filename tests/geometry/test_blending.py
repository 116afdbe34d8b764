import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from timberguard.geometry.blending import blended_rows


def test_half_of_each_row_comes_from_one_near_row_of_its_class():
    X, codes = np.random.default_rng(0).normal(size=(80, 6)), np.arange(80) % 2
    blend = blended_rows(X, codes, seed=0)
    distances = np.where(codes[:, None] == codes, cdist(minmax_scale(X), minmax_scale(X)), np.inf)
    for row in range(len(X)):
        shared = (blend[row] == X).sum(axis=1)
        (partner,) = set(np.flatnonzero(shared)) - {row}
        assert shared[row] == shared[partner] == 3
        assert partner in np.argsort(distances[row])[1:11]
    assert (blend == blended_rows(X, codes, seed=0)).all()
    assert (blend != blended_rows(X, codes, seed=1)).any()


def test_a_frame_keeps_its_types_and_a_lone_row_stays():
    columns = {"size": [1.0, np.nan, 3, 4], "town": pd.Categorical(list("abab")), "count": [5, 6, 7, 8]}
    X = pd.DataFrame(columns, index=[9, 9, 3, 1])
    blend = blended_rows(X, np.array([0, 0, 0, 1]), seed=0)
    assert blend.dtypes.equals(X.dtypes)
    assert blend.iloc[3].tolist() == [4.0, "b", 8]
    assert set(blend["count"][:3]) <= {5, 6, 7}
