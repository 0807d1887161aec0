# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Calibration: is the code right?
#
# A Stan program can converge beautifully to the wrong posterior: a variance passed as a standard
# deviation is enough. With no formula for the right answer to compare with, how can we tell?
#
# - **You will learn** simulation-based calibration, and how to read a rank plot.
# - **You need** the [ad-stock lesson](01_adstock.ipynb).
# - **It takes** about 20 minutes.

# %% tags=["parameters"]
seed: int = 1
model: str = "adstock"  # or "wrong_adstock", "trend_cycle", "mmm" or "regions"
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import numpy as np

from mmmlab import calibration, errors, notebook, ranks, stan
from mmmlab.notebook import diagnose, say, show

run = notebook.start(globals(), "calibration")

# %% [markdown]
# ## The idea
#
# Draw a truth from the prior, simulate data from it, and fit. If the fit is right, the truth is
# just one more draw from the posterior. So its **rank** among 99 posterior draws, the number of
# them that lie below it, is equally likely to be anything from 0 to 99.
#
# Try it where the posterior is known. With a standard normal prior and one observation $y$ of
# unit noise, it is normal with mean $y / 2$ and variance $1 / 2$.

# %% tags=["aside"]
rng = np.random.default_rng(seed)


def toy_ranks(shift=0.0, stretch=1.0, runs=200):
    """Ranks under a posterior that is moved by `shift` sds and is `stretch` times too wide."""
    truth = rng.normal(size=(runs, 1))
    y = rng.normal(truth)
    draws = y / 2 + np.sqrt(0.5) * rng.normal(shift, stretch, (runs, 99))
    return (draws < truth).sum(axis=1)


# %% [markdown]
# We plot the share of ranks up to each value (their empirical cumulative distribution function,
# or **ECDF**), minus the share expected. If every posterior in a figure is right, all the
# curves stay inside their grey bands about 95% of the time. A curve that leaves its band is drawn
# in orange. A posterior that is too narrow leaves the truth at both ends, which makes an S on its
# side. One that is too high gives too many low ranks: a hump.

# %% tags=["figure"]
toys = {
    "right": toy_ranks(),
    "too narrow": toy_ranks(stretch=0.5),
    "too high": toy_ranks(shift=0.5),
}
figure = ranks.figure(toys, "Ranks of the truth under three posteriors")
run.figure(figure, "shapes", "A right posterior stays in the band; wrong ones make an S or a hump.")

# %% [markdown]
# ## One trial of a real model
#
# A real model needs a Stan fit for each rank, so this notebook runs one trial, and a sweep
# repeats it. Nothing can be drawn from a flat prior without bounds, so the ad-stock model gets
# other priors here: uniform for the decays, inverse-gamma for the noise variance, and normal for
# the intercept and the effects. We also rank the log likelihood (`log_lik`), which says how well a
# draw explains the data. It can reveal faults that no single parameter shows.
#
# `wrong_adstock` fits that same model to noise that lingers from week to week. `trend_cycle` is
# [post 2's model](03_trend_cycle.ipynb), and `mmm` is [the analyst's](07_fit_your_data.ipynb).
# `regions` is that model with [regions](14_regions.ipynb) and a drifting effect.

# %% tags=["estimates"]
trials = {
    "adstock": calibration.adstock,
    "wrong_adstock": lambda seed: calibration.adstock(seed, autocorrelation=0.7),
    "trend_cycle": calibration.trend_cycle,
    "mmm": calibration.mmm,
    "regions": lambda seed: calibration.mmm(seed, weeks=60, regions=4),
}
if model not in trials:
    raise errors.unknown("model", model, trials)
fit, values = trials[model](seed)  # for each quantity: 99 draws, and then the truth
table = stan.summarise({name: x[:-1] for name, x in values.items()})
table["rank"] = [(x[:-1] < x[-1]).sum() for x in values.values()]
estimates = run.conclude(fit, table, {name: x[-1] for name, x in values.items()})
diagnose(fit)
show(estimates[["truth", "mean", "low", "high", "rank"]])

# %% [markdown]
# One rank proves nothing. This command collects 200, and [Many seeds](06_many_seeds.ipynb) plots
# the result for all five models:
#
# ```sh
# mmmlab sweep calibration --seeds 1-200 --out results/ranks -p model adstock
# ```
#
# ## Summary
#
# - Ranks are uniform when the simulation and the fit describe the same model.
# - Passing is evidence that the computation is right, though a small fault can slip through
#   (exercise 2). It does not say that the model fits your business.
#
# ## Exercises
#
# **1.** Sketch the plot for a posterior that is too wide, and for one that is too low. Then check.

# %% tags=["solution"]
toys = {"too wide": toy_ranks(stretch=2), "too low": toy_ranks(shift=-0.5)}
figure = ranks.figure(toys, "The mirror images of the faults above")
run.figure(figure, "mirrored", "Too wide makes a reversed S, and too low makes a trough.")
say("Too wide crowds the ranks in the middle. Too low leaves the truth above most of the draws.")

# %% [markdown]
# **2.** How often do 200 trials catch a posterior that is 0.1, 0.2 or 0.4 standard deviations
# too high?

# %% tags=["solution"]
band = ranks.ecdf_band(200)
for shift in [0.1, 0.2, 0.4]:
    gaps = ranks.ecdf_gap(np.array([toy_ranks(shift) for _ in range(300)]))
    say(f"A shift of {shift} is caught in {(abs(gaps) > band).any(axis=1).mean():.0%} of sweeps.")

# %% [markdown]
# **3.** A broken program ignores the data and returns the prior. Do the ranks of the parameter
# show it? Do the ranks of the log likelihood?

# %% tags=["solution"]
truth, draws = rng.normal(size=(200, 1)), rng.normal(size=(200, 99))
y = rng.normal(truth)
toys = {"parameter": draws < truth, "log likelihood": -((y - draws) ** 2) < -((y - truth) ** 2)}
figure = ranks.figure({name: x.sum(axis=1) for name, x in toys.items()}, "Returning the prior")
run.figure(figure, "prior_only", "The parameter's ranks look uniform; the log likelihood's do not.")
say(
    "Only the log likelihood shows it. The truth is a draw from the prior too, so its rank is "
    "uniform. But it explains the data better than draws that never saw them."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one
