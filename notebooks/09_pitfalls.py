# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How an MMM misleads
#
# A marketing mix model can converge, fit well and still be wrong about what advertising does.
# We build businesses whose truth we know, watch the model go astray, and apply a remedy.
#
# - **You will learn** the usual ways in which an MMM fails, and what to do about each.
# - **You need** [First steps](00_first_steps.ipynb), and a look at
#   [the analyst's report](07_fit_your_data.ipynb).
# - **It takes** about 45 minutes.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

from mmmlab import business, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, model
from mmmlab.mmm.data import load
from mmmlab.notebook import say, show

run = notebook.start(globals(), "pitfalls")

# %% [markdown]
# Every case uses the analyst's model and asks for one number: the **return** on TV, the sales
# that each unit of its spend brings. TV's true return is always 2, and its budget is 6% of
# ordinary sales. Unless a case gives it another `pattern`, it runs in **flights**: bursts of a few
# weeks, with pauses between them.

# %%
tv = Channel("tv", roi=2, budget=0.06, pattern="flighted")


def returns(table, channels=("tv",), controls=(), draws=750, **options):
    """Posterior draws of each channel's return."""
    data = load(table, "date", "sales", list(channels), ["price", "promotion", *controls], value=1)
    fitted = model.fit(data, seed=seed, draws=draws, **options)
    run.require(fitted.fit)
    return pd.DataFrame(np.asarray(attribution.returns(fitted)[0]), columns=list(channels))


def compare(name, title, cases, truth=2):
    """Show the estimate that goes wrong above its remedies."""
    rows = stan.summarise({label: np.asarray(draws) for label, draws in cases.items()})
    figure, (ax,) = plot.panels(1, title, height=0.7 + 0.4 * len(cases))
    plot.intervals(ax, rows, [plot.OTHER] + [plot.MODEL] * (len(cases) - 1), truth)
    ax.set(
        xlabel="return (money per unit of money), with 90% interval; dashed: truth", xlim=(0, None)
    )
    run.figure(figure, name, f"{title}: the estimated return before and after the remedy.")
    holds = np.where((rows["low"] <= truth) & (rows["high"] >= truth), "yes", "no")
    table = rows[["mean", "low", "high"]].assign(truth=np.float64(truth), **{"holds it": holds})
    show(table.rename_axis("case"), digits=2)


# %% [markdown]
# ## Spend that follows demand
#
# A good marketer spends more when customers are already interested. Sales and spend then rise
# together whether or not the advertising works. Demand is a **confounder**, and it moves too
# quickly for a trend or a cycle to catch. Here it moves sales by about 6%. TV is on in every week
# and follows demand, with about 30% of `variation` of its own.

# %%
chasing = business.simulate(
    [replace(tv, pattern="demand", variation=0.3)], seed, hidden_demand=0.06
)
confounded = returns(chasing.table)["tv"]

# %%
seen = chasing.table.set_index("date")
figure, axes = plot.panels(2, "All that the analyst sees: sales and spend", 1, 1.4, sharex=True)
for ax, name, colour in zip(axes, ["sales", "tv"], ["black", plot.colour(0)], strict=True):
    ax.plot(seen[name], color=colour, linewidth=1)
    ax.set(ylabel=f"{name} (money)")
    plot.amounts(ax.yaxis)
axes[1].set(xlabel="week")
run.figure(figure, "demand_data", "Weekly sales above weekly TV spend, which never stops.")

# %% [markdown]
# **Remedy:** measure the demand, and add it as a **control**, one more regressor beside spend. A
# usual measure is search interest in the whole product category, which our own advertising does
# not move. But it is only a **proxy**: it has noise of its own. We try one whose noise is half as
# large as demand's swings, and then demand itself, which only a simulation can supply.

# %%
demand = chasing.table["search_interest"]  # as simulated, it has no noise
proxy = np.random.default_rng([seed, 1]).normal(demand, 0.5 * demand.std())
with_proxy = returns(chasing.table.assign(proxy=proxy), controls=["proxy"])["tv"]

# %%
cases = {
    "Demand left out": confounded,
    "A noisy proxy as a control": with_proxy,
    "Demand itself as a control": returns(chasing.table, controls=["search_interest"])["tv"],
}
compare("demand", "Spend that follows demand", cases)
left_out, by_proxy, by_demand = (draws.mean() for draws in cases.values())
say(
    f"The proxy has a correlation of {np.corrcoef(proxy, demand)[0, 1]:.2f} with demand. It takes "
    f"the return from {left_out:.1f} to {by_proxy:.1f}, where demand itself takes it to "
    f"{by_demand:.1f}. The part of demand that a proxy misses is still a confounder."
)

# %% [markdown]
# No diagnostic warns of confounding. The sampler converges, and the interval can exclude the truth,
# because a posterior only expresses doubt within the model. Even a perfect control leaves only
# spend's own variation to learn from, so in one data set its estimate can be well off by chance.
#
# ## Channels that move together
#
# Radio always runs with TV, in the same proportion, and sells nothing. The data show what the
# two do together, and cannot say which of them did it. Their **joint return** is the sales from
# both over the spend on both. The budgets are equal, so it is truly (2 + 0) / 2 = 1.

# %%
radio = Channel("radio", roi=0, budget=0.06, pattern="tv", variation=0.02)
paired = business.simulate([tv, radio], seed).table
together = returns(paired, ["tv", "radio"])
spent = paired[["tv", "radio"]].sum()
joint = together @ spent / spent.sum()
say(
    f"The two returns have a posterior correlation of {together.corr().iloc[0, 1]:.2f}. The joint "
    f"return has a standard deviation of {joint.std():.2f}, and TV's alone "
    f"{together['tv'].std():.2f}."
)

# %% [markdown]
# **Remedy:** report only the joint return, and from now on schedule them apart. The joint return is
# usually the surer number, but it can come out high: the prior lets no return be negative, and
# expects radio to sell something.

# %%
apart = returns(
    business.simulate([tv, replace(radio, pattern="flighted")], seed).table, ["tv", "radio"]
)
cases = {
    "TV, run with radio": together["tv"],
    "TV and radio jointly": joint,
    "TV, run apart": apart["tv"],
}
compare("together", "Channels that move together", cases, truth=[2, 1, 2])

# %% [markdown]
# ## A flexible trend that can absorb the effect
#
# TV now runs in slow waves, one every 37 weeks. An analyst wants a baseline that can follow
# anything, and shortens the trend's **length scale**, the time that it takes to turn, to about
# eight weeks. Such a trend can rise and fall with every wave, so the data no longer say which of
# the two moved sales.

# %%
waves = business.simulate([replace(tv, pattern="waves", variation=0.05)], seed).table
quick = returns(waves, draws=500, trend_length=8 / 52)["tv"]

# %% [markdown]
# **Remedy:** keep the baseline slower than the effects that you want to measure, or vary spend
# more quickly than the baseline. Left to itself, the model expects a length scale of about
# 40 weeks.

# %%
slow = returns(waves)["tv"]
compare(
    "trend",
    "A flexible trend",
    {"Length scale of 8 weeks": quick, "Length scale of 40 weeks": slow},
)
say(
    f"With the quick trend, the return's standard deviation is {quick.std() / slow.std():.1f} "
    "times what it is with the slow one."
)

# %% [markdown]
# The posterior weighs every way of sharing the waves between TV and the trend, so the harm shows
# as a wider interval, and not as a confident mistake. The slow trend's precision rests on an
# assumption: if demand really did move in step with the waves, TV would get the credit.
#
# ## Too little history
#
# TV is on in every week here, and follows the season. With half a year of data, the model has
# seen no season twice, so it has no yearly cycle, and advertising can take the season's credit.

# %%
seasonal = business.simulate(
    [replace(tv, pattern="seasonal", variation=0.2)], seed, weeks=208
).table
half_year = returns(seasonal[-26:])["tv"]

# %% [markdown]
# **Remedy:** get at least two years. Until then, read the interval and not the mean.

# %%
cases = {"26 weeks": half_year, "208 weeks": returns(seasonal)["tv"]}
compare("history", "Too little history", cases)

# %% [markdown]
# ## A lift test repairs the estimate
#
# Return to the first business, and suppose that demand cannot be measured. An experiment can
# still find the effect: withhold TV from randomly chosen regions for a time, and compare. We
# simulate the result of such a **lift test** over half a year, with a standard error of 5%.

# %%
window = chasing.table["date"][100:126]
paused = chasing.spend.copy()
paused[window.index + business.RUN_IN] = 0  # the simulation starts before the table does
true_lift = (chasing.sales(chasing.spend) - chasing.sales(paused))[chasing.observed].sum()


def lift_test(relative_error):
    sd = relative_error * true_lift
    measured = np.random.default_rng(seed).normal(true_lift, sd)
    return {"channel": "tv", "start": window.min(), "end": window.max(), "lift": measured, "sd": sd}


# %%
tested = returns(chasing.table, lift_tests=[lift_test(0.05)])["tv"]
compare("lift_test", "A lift test", {"Demand left out": confounded, "With a lift test": tested})

# %% [markdown]
# The test enters the likelihood beside the weekly data, which still pull the other way. The
# estimate is a compromise, so even a precise test may leave it a little high.
#
# ## Summary
#
# | Trouble | Sign | Remedy |
# |---|---|---|
# | Spend follows demand | None in the fit | A good control, or an experiment |
# | Channels move together | Wide intervals that trade off | The joint return; separate schedules |
# | Too flexible a baseline | The interval widens as the trend quickens | A slower trend |
# | Too little history | A wide interval | More years |
#
# Each case is one simulated data set. Change `seed` to see how much the numbers move.
#
# ## Exercises
#
# **1.** Repeat the lift test with a standard error of 40%. How much does it repair?

# %% tags=["solution"]
vague = returns(chasing.table, lift_tests=[lift_test(0.4)])["tv"]
say(
    f"The return goes from {confounded.mean():.1f} to {vague.mean():.1f}; the "
    f"precise test gave {tested.mean():.1f}."
)

# %% [markdown]
# **2.** Not every control helps. Add site visits, which track sales to within about 1%, to a
# business with no confounder. What happens to the return, and why?

# %% tags=["solution"]
visited = business.simulate([tv], seed).table
visited["visits"] = visited["sales"] * np.random.default_rng([seed, 2]).normal(
    1, 0.01, len(visited)
)
say(
    f"The return is {returns(visited, controls=['visits'])['tv'].mean():.1f}. Whatever raises "
    "sales, advertising included, raises visits too. Holding them fixed leaves little to explain."
)

# %% [markdown]
# **3.** For the channels that move together, suppose that earlier studies put radio's return
# between 0.01 and 0.3, with 90% probability. Refit with that prior. What does the answer for TV
# now rest on?

# %% tags=["solution"]
informed = returns(paired, ["tv", "radio"], priors={"radio": {"roi": [0.01, 0.3]}})
show(
    stan.summarise({name: x.to_numpy() for name, x in informed.items()})[["mean", "low", "high"]], 2
)
say("The data give the joint return and the prior gives the split. A wrong prior makes TV wrong.")

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one
