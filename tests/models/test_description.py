import json

import pytest

from tests.models.test_zoo import ZOO
from timberguard.models.description import settings_of


@pytest.mark.parametrize("name", ZOO)
def test_every_model_has_settings_that_json_can_hold(name):
    described = settings_of(ZOO[name].model)
    assert json.loads(json.dumps(described)) == described
    assert described["class"].endswith(type(ZOO[name].model).__name__)


def test_the_steps_of_a_pipeline_are_described_too():
    last = settings_of(ZOO["polars expressions"].model)["settings"]["steps"][-1][1]
    assert (last["class"], last["settings"]["max_depth"]) == ("sklearn.tree.DecisionTreeClassifier", 4)
