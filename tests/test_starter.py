"""The starter is right, or says that it is not ready."""

import numpy as np
import pandas as pd
import pytest

from mmmlab.files import table
from mmmlab.files.parameters import read_yaml
from mmmlab.reports import guesses, starter

WEEKS = pd.date_range("2023-01-02", periods=30, freq="7D")


def frame(names, **others):
    values = np.random.default_rng(0).uniform(100, 900, (30, len(names)))
    return pd.DataFrame(values, columns=names).assign(date=WEEKS, **others)


def guess(*frames):
    return guesses.guess([table.read(each) for each in frames])


def test_traps_are_not_channels_and_every_column_has_its_place():
    traps = ["competitor_spend", "total_spend", "cost_per_click", "cost_of_goods", "tv_clicks"]
    given = frame(
        ["revenue", "tv_spend", "Radio Cost", "email_sends", "price", *traps], row=range(30)
    )
    found = guess(given)
    chosen = found.parameters
    assert (chosen["sales"], chosen["value"], found.doubts) == ("revenue", 1, [])
    assert (chosen["channels"], chosen["organic"]) == (["tv_spend", "Radio Cost"], ["email_sends"])
    assert chosen["controls"] == ["price", "competitor_spend"]
    assert set(starter.columns(found).index) == set(given) and found.roles["row"].startswith(
        "unused"
    )


@pytest.mark.parametrize(
    ("names", "empty"),
    [
        (["sales", "tv", "radio", "trade"], "channels"),
        (["sales", "tv_spend", "radio_grps"], "channels"),
        (["sales", "tv_spend", "agency_cost"], "channels"),
        (["sales", "tv_spend", "Customer Acquisition Spend"], "channels"),
        (["sales", "Meta Spend", "Meta Spend USD"], "channels"),
        (["New customers", "Facebook Purchases", "tv_spend"], "sales"),
        (["volume_a", "tv_spend"], "sales"),
        (["online_sales", "store_sales", "tv_spend"], "sales"),
    ],
)
def test_a_weak_guess_is_left_empty(names, empty):
    found = guess(frame(names, t=range(30)))
    assert not read_yaml(starter.as_yaml(found, {}), "")[empty] and empty in " ".join(found.doubts)


def test_regions_and_long_exports_are_recognised():
    names = ["conversions", "revenue_per_conversion", "tv_spend", "population"]
    chosen = guess(pd.concat([frame(names, geo=x) for x in "abc"], ignore_index=True)).parameters
    assert (chosen["region"], chosen["population"], chosen["value"]) == ("geo", *names[:0:-2])
    ads = pd.concat(
        [frame(["Amount spent", "Revenue"], Campaign=x) for x in "abc"], ignore_index=True
    )
    found = guess(frame(["Sales"]), ads)
    assert found.parameters["pivot"] == {"names": "Campaign", "values": "Amount spent"}
    assert not found.doubts and found.parameters["sales"] == "Sales"


def test_its_python_says_what_its_yaml_does():
    found, pasted = guess(frame(["sales", 'it\'s "tv" spend', "price"])), {}
    exec(starter.as_python(found, {}), {}, pasted)
    assert pasted == read_yaml(starter.as_yaml(found, {}), "") and pasted["controls"] == ["price"]


def test_a_starter_that_is_not_ready_fails_when_run(tmp_path, command):
    frame(["sales", "x1", "x2"]).to_csv(tmp_path / "a.csv", index=False)
    assert command("run", "fit_your_data", "-p", "data", "a.csv", "--out", "out").returncode == 0
    done = command("run", "fit_your_data", "-f", "out/starter.yaml", "--out", "out")
    assert done.returncode == 1 and "`channels` is empty" in done.stderr
