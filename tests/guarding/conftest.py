import pandas as pd
import pytest

from tests.payments import FEATURES, MODEL, week
from timberguard import Guard


class Team:
    """A guard, and every row that it was given."""

    def __init__(self, guard, history):
        self.guard, self.rows = guard, history

    def admit(self, table, **more):
        self.rows = pd.concat([self.rows, table[~table["case"].isin(self.rows["case"])]], ignore_index=True)
        return self.guard.admit(
            table[FEATURES], table["y"], **{"reporters": table["account"], "ids": table["case"]} | more
        )

    def answer(self, count=10):
        asked = self.guard.ask(count)
        self.guard.tell(asked, self.rows["truth"][asked])
        return asked


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    history, guard, folder = week(0, 900), Guard(MODEL), tmp_path_factory.mktemp("guard")
    guard.start(history[FEATURES], history["y"], reporters=history["account"], ids=history["case"])
    guard.save(folder)
    return folder


@pytest.fixture
def team(started):
    return Team(Guard.load(started, MODEL), week(0, 900))
