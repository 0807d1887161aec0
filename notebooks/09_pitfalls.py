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
# We build five businesses whose truth we know, watch the model go astray, and apply a remedy.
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

run = notebook.start(globals())

# %% [markdown]
# Every case uses the analyst's model and asks for one number: the **return** on TV, the sales
# that each unit of its spend brings. The true return is always 2. TV's budget is 6% of
# ordinary sales, and it runs in **flights**: bursts of a few weeks, with pauses between them.

# %%
tv = Channel("tv", roi=2, budget=0.06, pattern="flighted")


def returns(table, channels=("tv",), controls=(), **options):
    """Posterior draws of each channel's return."""
    data = load(table, "date", "sales", list(channels), ["price", "promotion", *controls], value=1)
    fitted = model.fit(data, seed=seed, draws=750, **options)
    run.require(fitted.fit)
    return pd.DataFrame(attribution.returns(fitted)[0], columns=list(channels))


def compare(name, title, cases):
    """Show the estimate that goes wrong above its remedies."""
    rows = stan.summarise({label: np.asarray(draws) for label, draws in cases.items()})
    figure, (ax,) = plot.panels(1, title, height=0.7 + 0.4 * len(cases))
    plot.intervals(ax, rows, [plot.OTHER] + [plot.MODEL] * (len(cases) - 1), truth=2)
    ax.set(
        xlabel="return (money per unit of money), with 90% interval; dashed: truth", xlim=(0, None)
    )
    run.figure(figure, name, f"{title}: the estimated return before and after the remedy.")
    holds = np.where((rows["low"] <= 2) & (rows["high"] >= 2), "yes", "no")
    table = rows[["mean", "low", "high"]].assign(**{"holds the truth": holds})
    show(table.rename_axis("case"), digits=2)


# %% [markdown]
# ## Spend that follows demand
#
# A good marketer spends more when customers are already interested. Sales and spend then rise
# together whether or not the advertising works. Demand is a **confounder**, and it moves too
# quickly for a trend or a cycle to catch. Here it moves sales by about 6%, and spend follows it,
# with about 30% of `variation` of its own.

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
run.figure(figure, "demand_data", "Weekly sales above weekly TV spend; their bumps coincide.")

# %% [markdown]
# **Remedy:** measure the demand, and add it as a control. Here that is search interest in the
# whole product category, which our own advertising does not move.

# %%
controlled = returns(chasing.table, controls=["search_interest"])["tv"]
cases = {"Demand left out": confounded, "Demand as a control": controlled}
compare("demand", "Spend that follows demand", cases)

# %% [markdown]
# No diagnostic warns of this. The sampler converges, and the interval can exclude the truth,
# because a posterior only expresses doubt within the model.
#
# ## Channels that move together
#
# Radio always runs with TV, in the same proportion, and sells nothing. The data show what the
# two do together, and cannot say which of them did it.

# %%
radio = Channel("radio", roi=0, budget=0.06, pattern="tv", variation=0.02)
paired = business.simulate([tv, radio], seed).table
together = returns(paired, ["tv", "radio"])
say(
    f"The two returns have a posterior correlation of {together.corr().iloc[0, 1]:.2f}. Their sum "
    f"has a standard deviation of {together.sum(axis=1).std():.2f}, and TV's alone "
    f"{together['tv'].std():.2f}."
)

# %% [markdown]
# **Remedy:** report only their sum, and from now on schedule them apart.

# %%
apart = returns(
    business.simulate([tv, replace(radio, pattern="flighted")], seed).table, ["tv", "radio"]
)
cases = {
    "TV, run with radio": together["tv"],
    "TV plus radio": together.sum(axis=1),
    "TV, run apart": apart["tv"],
}
compare("together", "Channels that move together", cases)

# %% [markdown]
# ## A flexible trend that absorbs the effect
#
# TV now works more slowly, with a half-life of two weeks. An analyst wants a baseline that can
# follow anything, and uses a five-week moving average of sales as the trend. But a flight lasts
# about as long as that, so the trend rises with every flight and takes its credit.

# %%
slow = business.simulate([replace(tv, half_life=2)], seed).table
slow["trend"] = slow["sales"].rolling(5, center=True, min_periods=1).mean()
absorbed = returns(slow, controls=["trend"])["tv"]

# %% [markdown]
# **Remedy:** keep the baseline much slower than the effects that you want to measure. Left to
# itself, the model has a yearly cycle and a trend that takes most of a year to turn.

# %%
cases = {"Five-week trend": absorbed, "Slow trend": returns(slow)["tv"]}
compare("trend", "A flexible trend that absorbs the effect", cases)

# %% [markdown]
# Even a slow trend can take part of an effect that lasts for months, such as a brand campaign's.
#
# ## Too little history
#
# Spend follows the season here. With half a year of data, the model has seen no season twice,
# so it has no yearly cycle, and advertising can take the season's credit.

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
# | Spend follows demand | None in the fit | A control, or an experiment |
# | Channels move together | Wide intervals that trade off | Report the sum; vary them apart |
# | Too flexible a baseline | The return moves with the baseline | A smoother baseline |
# | Too little history | A very wide interval | More years |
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
visited["visits"] = visited["sales"] * np.random.default_rng(seed).normal(1, 0.01, len(visited))
say(
    f"The return is {returns(visited, controls=['visits'])['tv'].mean():.1f}. Whatever raises "
    "sales, advertising included, raises visits too. Holding them fixed leaves nothing to explain."
)

# %% [markdown]
# **3.** For the channels that move together, suppose that earlier studies put radio's return
# between 0.01 and 0.3. Refit with that prior. What does the answer for TV now rest on?

# %% tags=["solution"]
informed = returns(paired, ["tv", "radio"], priors={"radio": {"roi": [0.01, 0.3]}})
show(
    stan.summarise({name: x.to_numpy() for name, x in informed.items()})[["mean", "low", "high"]], 2
)
say("The data give the sum and the prior gives the split. A wrong prior makes TV wrong.")
