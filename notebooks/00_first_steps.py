# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # First steps: carry-over, saturation and a budget
#
# A shop spent money on TV and on search advertising last year. How much did each sell, and how
# should it spend next year? A **marketing mix model** (MMM) answers with a regression of sales
# on spend, bent in two ways.
#
# - **You will learn** what carry-over and saturation are, what a posterior is, and how they
#   decide a budget.
# - **You need** linear regression. Nothing here is compiled.
# - **It takes** about 20 minutes. Run its cells in JupyterLab, and the figures get sliders.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for figures; None writes nothing

# %%
import numpy as np

from mmmlab import notebook, plot
from mmmlab.carryover import adstock
from mmmlab.notebook import say

run = notebook.start(globals(), "first_steps")

# %% [markdown]
# ## Carry-over
#
# People remember an advertisement. If a share $\lambda$, the **decay**, is left after each week,
# the advertising at work in week $t$ is its **ad-stock**:
#
# $$
# a_t = x_t + \lambda \, a_{t-1}
# $$

# %%
weeks = np.arange(20)
bursts = np.isin(weeks, [2, 10, 11]) * 10.0


def carry_over(decay=0.6):
    figure, (ax,) = plot.panels(1, f"Spend keeps working (decay {decay:.2f})", height=2.2)
    ax.bar(weeks, bursts, color=plot.colour(0), label="spend")
    ax.plot(weeks, adstock(bursts, decay), color="black", marker=".", label="ad-stock")
    ax.set(xlabel="week", ylabel="money", xticks=weeks[::2])
    ax.legend()
    return figure


run.sliders(carry_over, "Three weeks of spend, and an ad-stock that fades.", decay=(0, 0.95, 0.05))

# %% [markdown]
# ## Saturation
#
# The tenth showing of an advertisement persuades fewer people than the first. This **response
# curve** rises towards a ceiling, and is halfway there when spend equals the **half-saturation**,
# `half`.


# %%
def response(spend, ceiling, half):
    return ceiling * spend / (spend + half)


def saturation(half=30):
    figure, (ax,) = plot.panels(1, f"Diminishing returns (half-saturation at {half})", height=2.2)
    spend = np.arange(101)
    ax.plot(spend, response(spend, 200, half), color=plot.colour(0))
    ax.axhline(200, color=plot.MUTED, label="ceiling")
    ax.plot([0, half, half], [100, 100, 0], ":", color=plot.MUTED, label="halfway")
    ax.set(xlabel="spend (money)", ylabel="added sales (money)", xlim=(0, 100), ylim=(0, 210))
    ax.legend(loc="lower right")
    return figure


run.sliders(saturation, "Sales rise steeply with spend at first, then flatten.", half=(5, 100, 5))

# %% [markdown]
# ## From one estimate to a posterior
#
# We never know the decay; we have only noisy sales. Least squares picks the one value that fits
# best. A Bayesian keeps every value, weighted by how plausible it was beforehand (the **prior**)
# times how well it explains the data (the **likelihood**). The result is the **posterior**.
#
# We simulate sales as 100, plus an ad-stock with a decay of 0.6, plus normal noise with a
# standard deviation of 15. Then we pretend to know all of that but the decay. With one unknown
# we can simply try a grid of values. For normal noise, the log of the likelihood is
# $-\tfrac{1}{2} \sum (\text{error} / 15)^2$. The prior is **flat**: it favours no value.

# %%
rng = np.random.default_rng(seed)
spend = rng.gamma(2, 5, 150) * (rng.random(150) < 0.5)
sales = 100 + adstock(spend, 0.6) + rng.normal(0, 15, 150)
decays = np.linspace(0, 0.99, 199)


def posterior(count, prior=1.0):
    errors = np.array([sales - 100 - adstock(spend, decay) for decay in decays])[:, :count]
    log_likelihood = -0.5 * ((errors / 15) ** 2).sum(axis=1)
    weights = prior * np.exp(log_likelihood - log_likelihood.max())
    return weights / weights.sum()


# %%
def learning(count=20):
    figure, (ax,) = plot.panels(1, "More data, a narrower posterior", height=2.2)
    ax.plot(decays, posterior(count), color=plot.MODEL, label=f"after {count} weeks")
    ax.plot(decays, posterior(150), color=plot.MUTED, label="after 150 weeks")
    ax.axvline(0.6, label="truth", **plot.TRUTH)
    ax.set(xlabel="decay", ylabel="probability of each value")
    ax.legend()
    return figure


run.sliders(learning, "A wide and a narrow posterior near the true decay.", count=(5, 150, 5))

# %% [markdown]
# A real model has dozens of unknowns, too many for a grid. The program **Stan** then draws
# thousands of plausible sets of values instead, with an algorithm called NUTS. Any question is
# answered by computing it for every draw.
#
# ## The budget
#
# Suppose that we know both channels' curves. Search pays best at first but saturates early; TV
# starts slowly and goes further. We try every split of the budget.


# %%
def total(tv, budget):
    return response(tv, 400, 150) + response(budget - tv, 120, 15)


def best_tv(budget):
    tv = np.linspace(0, budget, 1001)
    return tv[total(tv, budget).argmax()]


def split(budget=100):
    figure, (ax,) = plot.panels(1, f"Splitting a budget of {budget}", height=2.2)
    tv = np.linspace(0, budget)
    ax.plot(tv, total(tv, budget), color=plot.MODEL)
    ax.axvline(best_tv(budget), color=plot.OTHER, label=f"best: {best_tv(budget):.0f} on TV")
    ax.set(xlabel="spend on TV; search gets the rest (money)", ylabel="added sales (money)")
    ax.legend()
    return figure


run.sliders(split, "Total sales peak at a mixture of TV and search.", budget=(10, 300, 10))

# %% [markdown]
# ## Summary
#
# - Carry-over spreads an effect over time, and saturation makes each extra unit worth less.
# - A posterior says which values are still plausible after the data.
# - Saturation is why the best budget is a mixture.
#
# Next, [the ad-stock lesson](01_adstock.ipynb) estimates carry-over with Stan.
#
# ## Exercises
#
# **1.** Add up the ad-stock from one unit of spend over many weeks, for a decay of 0.5 and of 0.9.
# What is the formula?

# %% tags=["solution"]
for decay in [0.5, 0.9]:
    summed = adstock(np.eye(200)[0], decay).sum()
    assert np.isclose(summed, 1 / (1 - decay))
    say(f"A decay of {decay} gives {summed:.1f}, which is 1 / (1 − {decay}).")

# %% [markdown]
# **2.** At the best split of 100, compare each channel's **return** (sales ÷ spend) and its
# **marginal return** (the sales from one more unit). Which of the two is equal across channels?

# %% tags=["solution"]
for name, amount, curve in [
    ("TV", best_tv(100), (400, 150)),
    ("Search", 100 - best_tv(100), (120, 15)),
]:
    gained = response(amount, *curve)
    marginal = (response(amount + 0.001, *curve) - gained) / 0.001
    say(f"{name}: return {gained / amount:.2f}, marginal return {marginal:.1f}.")
say("The marginal return. If it were higher for one channel, moving money there would sell more.")

# %% [markdown]
# **3.** A colleague believes that the decay is near 0.3, give or take 0.1. Use that as the prior.
# What is the posterior mean after 5 weeks, and after 150?

# %% tags=["solution"]
belief = np.exp(-0.5 * ((decays - 0.3) / 0.1) ** 2)
early, late = (decays @ posterior(count, belief) for count in (5, 150))
say(
    f"It is {early:.2f} after 5 weeks and {late:.2f} after 150. The more data there are, the less "
    "the prior's 0.3 counts against the true 0.6."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one
