"""Labels and colours that a reader can tell apart."""

import io
import itertools

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from mmmlab import plot

SCRIPTS = [
    *["텔레비전 광고", "电视广告费", "電視廣告費", "テレビ広告費", "टीवी विज्ञापन", "โฆษณาทีวี"],
    *["إعلانات", "טלוויזיה", "Телевидение", "Τηλεόραση", "Quảng cáo truyền hình"],
]
LONG = "Paid social prospecting campaigns for the whole of the northern sales region"


@pytest.fixture(autouse=True)
def styled():
    with matplotlib.rc_context():
        plot.use_style()
        yield


@pytest.mark.filterwarnings("error")
def test_every_name_is_drawn_without_a_warning(caplog):
    labels = plot.labels([*SCRIPTS, "TV 🔥", "TV 📺", "বিজ্ঞাপন", "a\tb\x07", "\ue000", "❤️"])
    assert labels[: len(SCRIPTS)] == SCRIPTS
    assert labels[len(SCRIPTS) :][:2] == ["TV :fire:", "TV :tv:"]
    figure = Figure(figsize=(9, 6))
    figure.subplots().barh(labels, 1)
    figure.savefig(io.BytesIO())
    assert not caplog.records


@pytest.mark.parametrize("space", [" ", "_", ""])
@pytest.mark.parametrize(
    "form", ["{long} {0} {1}", "{long} {0} {long} {1}", "{0} {long} {1}", "{cjk} {0} {1}"]
)
def test_long_names_show_where_they_differ(form, space):
    parts = list(itertools.product("AB", "12"))
    names = [form.format(*x, long=LONG, cjk="テレビ広告費" * 9).replace(" ", space) for x in parts]
    labels = plot.labels(names)
    assert len(set(labels)) == len(names)
    for label, (_, digit) in zip(labels, parts, strict=True):
        assert digit in label.split("\n")[1]
        assert label.count("\n") == 1
        assert max(map(len, label.split("\n"))) <= 30


def test_names_that_look_alike_are_numbered():
    assert plot.labels(["tv", "tv ", 3]) == ["1. tv", "2. tv", "3. 3"]


def test_forty_channels_have_forty_colours():
    colours = np.array([to_rgb(plot.colour(i)) for i in range(40)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(colours, 2)) > 0.1
    assert to_hex(plot.colour(0)) == "#0072b2"
