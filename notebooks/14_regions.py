# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Regions: partial pooling, and a confounder removed
#
# A firm buys more search advertising in the weeks when people are already looking for its product.
# Sales are high in those weeks for two reasons, and a national model gives search the credit for
# both. But the firm also keeps its figures by region. Can they tell what search really returns, in
# the country and in each region? The post behind [Ad-stock](01_adstock.ipynb) ends by naming such
# **hierarchical** models as a reason to learn Stan.
#
# - **You will learn** why comparing regions removes a national confounder, and how partial pooling
#   improves on both one answer for all regions and a separate answer for each.
# - **You need** [How an MMM misleads](09_pitfalls.ipynb), and the first case of
#   [When fits fail](13_when_fits_fail.ipynb).
# - **It takes** about 45 minutes.

# %% tags=["parameters"]
seed: int = 1
regions: int = 16
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import numpy as np
import pandas as pd

from mmmlab import country, errors, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, model
from mmmlab.mmm.data import load
from mmmlab.notebook import diagnose, say, show, show_stan

run = notebook.start(globals(), "regions")
if not 4 <= regions <= 40:
    raise errors.InputError("`regions` must be from 4 to 40.")

# %% [markdown]
# ## The business
#
# We simulate two years with one channel. To keep to one new idea, search acts within the week and
# hardly saturates, so its return is simply a slope: the extra sales for one more unit of spend. The
# true return is about 2, and differs by about a quarter from region to region. National demand
# moves sales by about 6% a week, search follows it, and the table does not show it.
#
# Regions differ in size, so we divide sales and spend by each one's population.

# %%
search = Channel("search", 2, 0.04, "demand", variation=0.1, half_life=0.1, saturation=30)
world = country.simulate(
    [search], seed, regions, 104, local_spend=0.25, effect_spread=0.25, hidden_demand=0.06
)
table, truth, true_national = world.table, world.roi_by_region()["search"], world.roi()["search"]
by_region = table.pivot(index="date", columns="region")
sales = by_region["sales"] / by_region["population"]
spend = by_region["search"] / by_region["population"]

# %% tags=["figure"]
figure, axes = plot.panels(2, "Four of the regions, in the first year", 1, 1.7, sharex=True)
for ax, values, name in zip(axes, [sales, spend], ["sales", "search spend"], strict=True):
    ax.plot(values.iloc[:52, :4], linewidth=1)
    ax.set(ylabel=f"{name} per head")
axes[1].set(xlabel="week")
run.figure(
    figure, "data", "Sales and spend per head in four regions, which rise and fall together."
)

# %% [markdown]
# Each colour is a region. The lines rise and fall together, in both panels: that is national
# demand. But look closely at the lower panel. In any one week, some regions spend more than others,
# and the order changes. Those differences are what we shall use.
#
# ## Compare the regions within each week
#
# Write region $g$'s sales per head in week $t$ as
#
# $$y_{g,t} = \text{level}_g + \text{demand}_t + \beta \, x_{g,t} + \text{noise},$$
#
# where $x$ is spend per head and $\beta$ is the return. Demand has no $g$: it is the same
# everywhere. So if we subtract the week's mean over regions from both sides, it cancels, and we
# never had to measure it. The season and anything else national cancel too. Subtracting each
# region's own mean then removes its level.
#
# For example, say that in a busy week the regions average sales of 110 on a spend of 6, and one of
# them sells 114 on a spend of 8. Its differences are 4 and 2, which point to a return of 2. In a
# quiet week, the same region sells 86 on 1 against means of 90 and 3: −4 and −2, again a return of
# 2. The national figures alone, 20 more sales for 3 more spend, would have said nearly 7.


# %%
def differences(values):
    """Less the week's mean over regions, and then less the region's mean over weeks."""
    within_week = values.sub(values.mean(axis=1), axis=0)
    return within_week - within_week.mean()


def slope(x, y):
    """Least squares' slope and its standard error."""
    (estimate, _), covariance = np.polyfit(np.ravel(x), np.ravel(y), 1, cov=True)
    return estimate, np.sqrt(covariance[0, 0])


national = spend.mean(axis=1), sales.mean(axis=1)
extra_spend, extra_sales = differences(spend), differences(sales)
pooled = slope(extra_spend, extra_sales)[0]

# %% tags=["figure"]
views = {"The country, week by week": national, "Differences": (extra_spend, extra_sales)}
figure, axes = plot.panels(2, "Sales against search spend, per head", height=3)
for ax, (title, (x, y)) in zip(axes, views.items(), strict=True):
    x, y = np.ravel(x), np.ravel(y)
    ends = np.array([x.min(), x.max()])
    ax.plot(x, y, ".", color=plot.MUTED, markersize=3)
    ax.plot(ends, y.mean() + slope(x, y)[0] * (ends - x.mean()), color=plot.MODEL, label="fitted")
    ax.plot(ends, y.mean() + true_national * (ends - x.mean()), label="true slope", **plot.TRUTH)
    ax.set(title=title, xlabel="spend", ylabel="sales")
    ax.locator_params(nbins=4)
axes[0].legend()
run.figure(
    figure, "differences", "A national slope that is too steep, and a regional one that fits."
)
say(
    f"The true return is {true_national:.1f}. The country's weeks give a slope of "
    f"{slope(*national)[0]:.1f}, and the differences give {pooled:.1f}."
)

# %% [markdown]
# On the left, the fitted line is steeper than the dashed truth, because weeks of high spend were
# going to be good weeks anyway. On the right, each point is one region in one week. The cloud is
# noisy, but national demand no longer pushes its slope upwards. That slope can still miss by more
# than its standard error suggests, because least squares takes the weeks as independent, and each
# region has slow ups and downs of its own.
#
# ## One return, or one for each region?
#
# That slope is **full pooling**: it takes every region to have the same return. A planner wants to
# know where search works best. The opposite choice is **no pooling**: fit each region's own
# differences, and ignore the others.

# %%
alone = pd.DataFrame(
    [slope(extra_spend[name], extra_sales[name]) for name in sales], sales.columns, ["return", "se"]
)

# %% tags=["aside"]
say(
    f"Alone, the regions' returns run from {alone['return'].min():.1f} to "
    f"{alone['return'].max():.1f}, with a typical standard error of {alone['se'].median():.2f}. "
    f"The true ones run from {truth.min():.1f} to {truth.max():.1f}."
)

# %% [markdown]
# Each estimate is the truth plus noise. So over many data sets, the estimates spread more widely
# than the truths, and the region that looks best is more often lucky than not. One data set need
# not show it.
#
# ## Partial pooling
#
# The middle way says that regions are alike, but not the same. Each true return is drawn from a
# normal distribution with a `typical` value and a `spread`, and the data estimate those two as
# well. A model with such layers is called hierarchical. A spread of zero is full pooling, and a
# huge one is no pooling. You have met the program: it is the one whose funnel we repaired in When
# fits fail. Each region's slope plays the part of one experiment.

# %%
show_stan("pooled_tests")
given = {"N": regions, "measured": alone["return"], "error": alone["se"], "repaired": 1}
fit = stan.sample("pooled_tests", given, seed, attempts=stan.ATTEMPTS[1:])
run.require(fit)
diagnose(fit)
partial = pd.Series(fit["roi"].mean(axis=0), sales.columns)

# %% [markdown]
# The result is close to a weighted mean of the region's own estimate and the typical return. The
# own estimate gets the weight
#
# $$\frac{\text{spread}^2}{\text{spread}^2 + \text{se}^2}.$$
#
# With a spread of 0.5 and a standard error of 0.5, that is a half: a region that measured 3, where
# 2 is typical, is put at 2.5. With a standard error of 1, the weight is a fifth, and it is put at
# 2.2. This pull towards the others is called **shrinkage**.

# %%
choices = pd.DataFrame(
    {"no pooling": alone["return"], "partial pooling": partial, "full pooling": pooled}
)
misses = choices.sub(truth, axis=0).pow(2).mean() ** 0.5

# %% tags=["figure"]
figure, (left, right) = plot.panels(2, "Shrinkage", height=3.2, sharey=True)
left.plot(choices.T, "o-", color=plot.MODEL, linewidth=0.8, markersize=4, alpha=0.6)
left.set(title="Each line is a region", ylabel="return")
right.vlines(truth, choices["no pooling"], partial, color=plot.MUTED, linewidth=0.8)
right.plot(truth, choices["no pooling"], "o", color=plot.OTHER, markersize=4, label="no pooling")
right.plot(truth, partial, "o", color=plot.MODEL, markersize=4, label="partial pooling")
right.plot(truth.sort_values(), truth.sort_values(), label="truth", **plot.TRUTH)
right.set(title="Against the truth", xlabel="true return")
right.legend()
run.figure(figure, "shrinkage", "Regions' estimates drawn together, and plotted against the truth.")
show(misses.rename_axis("root mean squared error").to_frame("of the regions' returns"), digits=2)

# %% [markdown]
# On the left, the lines close in like a fan. The noisier a region, the larger the share of the way
# that it is pulled. On the right, each grey line is one region's move. Some move away from the
# truth, since a region can really be unusual. The table says what the moves are worth over all
# regions, in this data set. [Many seeds](06_many_seeds.ipynb) repeats the contest, to take the luck
# out of it.
#
# ## The analyst's model
#
# We took two steps: slopes first, and pooling afterwards. With `region`, the analyst's model does
# both at once, with carry-over and saturation too. It splits what is unexplained in each week into
# the mean over regions and the differences from it, as we did. Each channel's effect in a region is
# the country's times a multiplier, and the multipliers are partially pooled. In the listing, look
# for `region_effect`, and for the two paragraphs on the mean and the differences.
#
# We fit the same table twice: added up over the regions, and as it is.

# %%
show_stan("regions", folded=True)
roles = {"date": "date", "sales": "sales", "channels": ["search"], "value": 1}
roles["controls"] = ["price", "promotion"]
summed = model.fit(load(table, **roles, sum_over="region"), seed=seed, draws=500)
run.require(summed.fit)

# %% tags=["estimates"]
regional = model.fit(load(table, **roles, region="region", population="population"), seed=seed)
fits = {"added up": summed, "by region": regional}
returns = stan.summarise({name: attribution.returns(x)[0][:, 0] for name, x in fits.items()})
scores = misses.rename("error with {}".format).to_frame("mean")
truths = dict.fromkeys(fits, true_national)
run.conclude(regional.fit, pd.concat([returns, scores]).rename_axis("parameter"), truths)
diagnose(regional.fit)

# %%
figure, (ax,) = plot.panels(1, "Search's national return", height=1.2)
plot.intervals(ax, returns, [plot.OTHER, plot.MODEL], true_national)
ax.set(xlabel="return, with 90% interval; dashed: truth", xlim=(0, None))
run.figure(figure, "national", "The return from the summed table, and from the regions.")
say(
    f"Added up, the table gives {returns.loc['added up', 'mean']:.1f}. By region, it gives "
    f"{returns.loc['by region', 'mean']:.1f}. The truth is {true_national:.1f}."
)

# %% [markdown]
# See how far the orange interval lies from the truth, compared with its own width. Nothing in that
# fit warns of it. Both fits tend to give more than our straight lines did. The model allows that
# search may saturate, and then the first units of spend earned more than the slope among the last
# ones suggests. In the summed table, that magnifies a slope that was already too steep.
#
# ## What regions cannot do
#
# - A channel that is bought nationally has no differences. Many copies of one series are still
#   one series, and the model gives it no more certainty than a national fit would.
# - If each region's manager follows *local* demand, the confounder is in the differences too.
# - Advertising spills over borders. That makes the differences in sales too small, and with them
#   the return.
#
# ## Summary
#
# - Differences between regions in the same week are free of any confounder that moves them all
#   alike.
# - Partial pooling weighs each region's estimate against the others', by how noisy it is and how
#   much regions really differ.
#
# ## Exercises
#
# **1.** Compute the weighted means from the formula, with the posterior means of `typical` and
# `spread`. How close do they come to Stan's?

# %% tags=["solution"]
typical, spread = fit["typical"].mean(), fit["spread"].mean()
weight = spread**2 / (spread**2 + alone["se"] ** 2)
by_hand = weight * alone["return"] + (1 - weight) * typical
say(
    f"The weights run from {weight.min():.2f} to {weight.max():.2f}, and the largest gap is "
    f"{(by_hand - partial).abs().max():.2f}. Stan also averages over its doubt about the spread."
)

# %% [markdown]
# **2.** Simulate regions whose spend differs less, with `local_spend=0.05`. What happens to the
# standard error of the pooled slope? What should a firm do about it?

# %% tags=["solution"]
alike = country.simulate(
    [search], seed, regions, 104, local_spend=0.05, effect_spread=0.25, hidden_demand=0.06
)
wide = alike.table.pivot(index="date", columns="region")
x, y = (differences(wide[name] / wide["population"]) for name in ["search", "sales"])
say(
    f"It goes from {slope(extra_spend, extra_sales)[1]:.2f} to {slope(x, y)[1]:.2f}. The method "
    "lives on differences in spend, so a firm that wants to learn should make some on purpose."
)

# %% [markdown]
# **3.** Let the managers follow local demand. Draw a random shock for each region and week, and for
# each unit of it raise sales by 10% and spend by 10%. Add what that spend truly sells, and fit the
# pooled slope again.

# %% tags=["solution"]
shock = np.random.default_rng(seed).normal(size=sales.shape)
more = 0.1 * shock * spend
chasing = slope(differences(spend + more), differences(sales * (1 + 0.1 * shock) + truth * more))[0]
say(
    f"It goes from {pooled:.1f} to {chasing:.1f}, against a truth of {true_national:.1f}. "
    "Differences remove only what all regions share. "
    "Against a local confounder, the cure is to choose the regions' spend at random."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one
