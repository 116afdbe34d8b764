import numpy as np
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier as Tree
from xgboost import XGBClassifier

from timberguard.data import Dataset
from timberguard.defenses import HashBagging
from timberguard.models.fitting import fit_model
from timberguard.models.seeds import own_seed, seeded, unseeded_step

SAMPLING = {"n_estimators": 3, "subsample": 0.5}


def test_each_part_gets_a_seed_of_its_own_and_the_original_keeps_its():
    members = VotingClassifier([("a", Tree(random_state=1)), ("b", Tree(random_state=1))])
    model = GridSearchCV(members, {"a": [Tree()]}, cv=ShuffleSplit())

    def seeds(search):
        trees = [*dict(search.estimator.estimators).values(), *search.param_grid["a"]]
        return [part.random_state for part in [*trees, search.cv]]

    assert len({*seeds(seeded(model, 0)), *seeds(seeded(model, 1))}) == 8
    assert seeds(seeded(model, 0)) == seeds(seeded(model, 0))
    assert seeds(seeded(model, 0, keep_fixed=True)) == [1, 1, *seeds(seeded(model, 0))[2:]]
    assert seeds(model) == [1, 1, None, None]


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(**SAMPLING, subsample_freq=1, verbose=-1, seed=7),
        LGBMClassifier(**SAMPLING, subsample_freq=1, verbose=-1, random_seed=7),
        LGBMClassifier(**SAMPLING, subsample_freq=1, verbose=-1, random_state=1, bagging_seed=7),
        XGBClassifier(**SAMPLING, seed=7),
        CatBoostClassifier(**SAMPLING, random_seed=7),
        CatBoostClassifier(**SAMPLING, random_state=7),
        CatBoostClassifier(**SAMPLING),
    ],
)
def test_a_seed_under_any_name_is_replaced(model):
    X = np.random.default_rng(0).normal(size=(200, 4))
    data = Dataset.of(X, X.sum(axis=1) > 0)
    first, again, other = (fit_model(model, data, seed=seed).probabilities(X) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("model", "step"),
    [
        (make_pipeline(TruncatedSVD(), Tree(random_state=0)), "TruncatedSVD"),
        (make_pipeline(SMOTE(random_state=np.random.RandomState(0)), Tree(random_state=0)), "SMOTE"),
        (GridSearchCV(Tree(random_state=0), {}, cv=KFold(shuffle=True)), "KFold"),
        (GridSearchCV(Tree(random_state=0), {}, cv=KFold()), None),
        (make_pipeline(TruncatedSVD(random_state=0), LGBMClassifier(seed=3)), None),
        (HashBagging(Tree(), random_state=0), None),
        (HashBagging(Tree(random_state=0), random_state=None), "HashBagging"),
    ],
)
def test_the_unseeded_step_is_named(model, step):
    assert unseeded_step(model) == step
    assert unseeded_step(seeded(model, 5)) is None
    assert own_seed(seeded(make_pipeline(model), 5)) is not None


@pytest.mark.filterwarnings("error")
def test_a_target_encoder_shuffles_by_the_seed():
    X, y = np.arange(200)[:, None] % 7, np.random.default_rng(0).integers(2, size=200)
    first, again, other = (seeded(TargetEncoder(), seed).fit_transform(X, y) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert unseeded_step(TargetEncoder()) == "TargetEncoder"
