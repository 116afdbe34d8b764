from xml.etree import ElementTree

import matplotlib as mpl
import pandas as pd
import pytest

from timberguard.plots.curves import curves
from timberguard.plots.style import to_svg

ODD_NAMES = ["$x_$", "<script>", "_hidden", "=1+1", "日本語", r"a\$b$"]


def texts(figure):
    svg = ElementTree.fromstring(to_svg(figure))
    return {"".join(text.itertext()) for text in svg.findall(".//{*}text")}


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_and_global_settings_stay_as_they_were():
    before = dict(mpl.rcParams)
    table = pd.DataFrame({"name": [*ODD_NAMES, "bell\x07"], "budget": 0.1, "$y_$": range(1, 8)})
    assert texts(curves(table, "budget", "$y_$", "name")) >= {*ODD_NAMES, "$y_$"}
    assert dict(mpl.rcParams) == before


def test_curves_draw_each_series_in_order_with_its_spread_in_each_panel():
    table = pd.DataFrame(
        {"x": [2, 1, 1], "y": [0.5, 0.9, 0.7], "sd": [0.1, None, 0.0], "line": "a", "set": ["p", "p", "q"]}
    )
    first, second = curves(table, "x", "y", "line", spread="sd", panel="set").axes
    assert first.lines[0].get_xydata().tolist() == [[1, 0.9], [2, 0.5]]
    assert first.collections[0].get_paths()[0].vertices[:, 1].min() == pytest.approx(0.4)
    assert (second.get_title("left"), second.lines[0].get_color()) == ("q", first.lines[0].get_color())


def test_the_same_figure_gives_the_same_bytes():
    table = pd.DataFrame({"name": ["a", "b"], "value": [1, 2]})
    assert to_svg(curves(table, "value", "value", "name")) == to_svg(curves(table, "value", "value", "name"))
