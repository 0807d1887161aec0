# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Many seeds: which of the posts' claims hold?
#
# Each post draws its conclusions from one simulated data set, and one data set can be lucky. Here
# we repeat their experiments on hundreds, and give a verdict on each claim.
#
# - **You will learn** to judge a method by its bias, error and coverage, and to tell a finding
#   from Monte Carlo noise.
# - **You need** the lessons on [estimators](02_estimators.ipynb), [budgets](04_budget.ipynb) and
#   [calibration](05_calibration.ipynb).
# - **It takes** about 45 minutes. Nothing is fitted here: `make sweeps` ran those notebooks over
#   many seeds and kept the results.

# %% tags=["parameters"]
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import pandas as pd

from mmmlab import measured, notebook, plot, ranks
from mmmlab.measured import mean, pick, rmse, text
from mmmlab.notebook import say, show

run = notebook.start(globals(), "many_seeds")

# %% [markdown]
# ## The runs
#
# An average over seeds is itself uncertain. Every "±" below is one **Monte Carlo standard
# error**, and every bar is the matching 90% interval. Seeds whose fit did not converge stay in
# the averages, since dropping hard cases would flatter a method.

# %%
names = ["estimators", "trend_cycle", "budget", "calibration", "regions", "drifting_effects"]
sweeps = {name: measured.runs(name) for name in names}
counts = pd.concat({name: measured.tally(x) for name, x in sweeps.items()}, names=["notebook"])
_, unconverged, failed = counts.sum()
say(
    f"There are {len(counts)} settings and {counts.sum().sum():,} runs, of which {unconverged} did "
    f"not converge and {failed} failed. Each section gives its own counts."
)


# %%
def errors(setting, method="stan"):
    """Estimate minus truth, by seed and parameter."""
    return pick(sweeps["estimators"], setting, "error", method)


def coverage(setting, method="stan", level=90):
    """How often the interval holds the truth."""
    return mean(pick(sweeps["estimators"], setting, "inside", method) <= level)


def seeds(name, *settings):
    ok, unconverged, failed = counts.loc[name].loc[list(settings)].sum()
    return f"{ok + unconverged + failed:,} runs, {unconverged} unconverged, {failed} failed"


# %% [markdown]
# ## Is Stan really the least accurate?
#
# **Bias** is the mean error. **RMSE**, the root mean squared error, adds the scatter to it.
# **Coverage** is how often an interval holds the truth, which should match its label.


# %%
def scorecard(setting):
    measures = {
        "bias": (lambda method: mean(errors(setting, method)), 0),
        "RMSE": (lambda method: rmse(errors(setting, method)), 0),
        "50% coverage": (lambda method: coverage(setting, method, 50), 0.5),
        "90% coverage": (lambda method: coverage(setting, method), 0.9),
    }
    title = f"The {setting}'s setting ({seeds('estimators', setting)}; dashed: ideal)"
    figure, axes = plot.panels(4, title, columns=4, height=3.4, sharey=True)
    for ax, (name, (measure, ideal)) in zip(axes, measures.items(), strict=True):
        for shift, (method, colour) in zip([-0.22, 0, 0.22], plot.METHODS.items(), strict=True):
            rows = measure(method).drop("intercept")  # on a larger scale; see the table
            places = [i + shift for i in range(len(rows))]
            ax.errorbar(
                rows["mean"],
                places,
                xerr=measured.Z_90 * rows["error"],
                fmt=".",
                color=colour,
                label=method,
            )
        ax.axvline(ideal, **plot.TRUTH)
        ax.set(xlabel=name, yticks=range(len(rows)), yticklabels=rows.index)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    run.figure(
        figure, setting, f"Bias, RMSE and coverage of three methods in the {setting}'s setting."
    )
    intercepts = {
        name: [text(measure(method))["intercept"] for method in plot.METHODS]
        for name, (measure, _) in measures.items()
    }
    show(pd.DataFrame(intercepts, pd.Index(plot.METHODS, name="intercept by")))


scorecard("post")

# %% [markdown]
# The post's **predecessor** on the blog used a harder setting: decays of 0.9 and 0.2, more noise,
# and a weak second channel that is rarely on.

# %%
scorecard("predecessor")


# %%
def decay_rmse(setting, method):
    """Over both decays together."""
    both = (errors(setting, method).filter(like="decay") ** 2).mean(axis=1) ** 0.5
    return rmse(both.to_frame(method))


accuracy = {x: pd.concat([decay_rmse(x, m) for m in plot.METHODS]) for x in ["post", "predecessor"]}
show(
    pd.DataFrame({x: text(rows, ".3f") for x, rows in accuracy.items()}).rename_axis(
        "RMSE of the decays"
    )
)
worst = {x: rows["mean"].idxmax() for x, rows in accuracy.items()}
weak = {m: rmse(errors("predecessor", m)).loc["decay[x2]", "mean"] for m in plot.METHODS}
assert accuracy["post"]["mean"].idxmin() == "least_squares"
assert accuracy["predecessor"]["mean"].idxmin() == "stan" and min(weak, key=weak.get) == "palda"
say(
    "The post is right that least squares beats Stan in its setting, if only slightly. The least "
    f"accurate method, though, is **{worst['post']}** there, and **{worst['predecessor']}** in its "
    "predecessor's. With those weaker data, least squares jumps to extreme decays, and averaging "
    "over the posterior does better. Palda wins on the weak channel's decay alone, with an RMSE of "
    f"{weak['palda']:.2f} against Stan's {weak['stan']:.2f}: its one decay, pulled towards "
    "zero, happens to land near that channel's 0.2."
)

# %% [markdown]
# The long left tails that the post noticed are why Stan trails in its setting. Least squares
# gives about the posterior's peak, and a tail pulls the posterior's mean below that.

# %%
lower = (errors("post") - errors("post", "least_squares")).filter(like="decay")
below = text(mean((lower < 0).mean(axis=1).to_frame("share")), ".1%")["share"]
assert (mean(lower)["high"] < 0).all()
say(f"Stan's decay is below least squares' in {below} of the estimates.")

# %% [markdown]
# ## When does Palda's regression fail?
#
# It makes two bets: that the channels share a decay, and that last week's sales carry little
# noise. We grant it each in turn.

# %%
bets = {
    "two decays (0.9, 0.2), noisy": "predecessor",
    "two decays (0.9, 0.2), little noise": "two decays, little noise",
    "one decay (0.6), noisy": "one decay",
    "one decay (0.6), little noise": "one decay, little noise",
}
palda = pd.DataFrame({name: text(mean(errors(x, "palda")), "+.3f") for name, x in bets.items()}).T
palda = palda.filter(regex="effect|decay").add_prefix("bias of ")
one_decay = [
    true + errors(x, "palda")["decay[x1]"].mean()
    for true, x in zip([0.9, 0.9, 0.6, 0.6], bets.values(), strict=True)
]
palda.insert(0, "Palda's one decay", one_decay)
show(palda.rename_axis("truth"), digits=2)
say(f"({seeds('estimators', *bets.values())}.)")

# %% [markdown]
# It finds the decay only when it wins both bets. With two decays and little noise, its one lands
# between them. Noise pulls it towards zero, and more weeks do not help, because this is bias and
# not scatter. Its first-week effects, truly 0.3 to 0.8, are much less biased, since spend is
# independent from week to week.
#
# But a budget needs the total effect
# $\beta / (1 - \lambda)$, and that inherits the error in the decay.
#
# ## Is the noise underestimated? Does dropping week 1 matter?
#
# The two sweeps below use the same seeds, so we can take differences seed by seed.

# %%
shift = mean(errors("post") - errors("all weeks"))
dropping = {
    "week 1 dropped": mean(errors("post")),
    "week 1 kept": mean(errors("all weeks")),
    "difference": shift,
}
show(
    pd.DataFrame({name: text(x, "+.3f") for name, x in dropping.items()}).rename_axis("Stan's bias")
)
noise_bias, intercept_shift = (
    text(mean(errors("post")), "+.3f")["noise_sd"],
    text(shift, "+.2f")["intercept"],
)
assert mean(errors("post")).loc["noise_sd", "low"] > 0 and shift.loc["intercept", "low"] > 0
say(
    f"The noise is not underestimated: its bias is {noise_bias}. Dropping week 1 does bias the "
    f"intercept, by {intercept_shift}, but **upwards**: week 1's spend still sells in the next "
    "weeks, and the intercept takes the credit. The post's low intercept was luck."
)

# %% [markdown]
# ## What makes a decay easy to estimate?
#
# We vary x2's effect, then its decay, then the number of weeks, from the post's setting.

# %%
series = {
    "true effect of x2": {0.3: "effect 0.3", 0.8: "post", 1.6: "effect 1.6"},
    "true decay of x2": {0.2: "decay 0.2", 0.5: "post", 0.8: "decay 0.8"},
    "weeks": {25: "25 weeks", 50: "50 weeks", 100: "post", 200: "200 weeks", 400: "400 weeks"},
}
curves = {}
figure, axes = plot.panels(3, "Stan's error for x2, with 90% Monte Carlo bars", sharey=True)
for ax, (name, settings) in zip(axes, series.items(), strict=True):
    for parameter, colour in {"decay[x2]": plot.MODEL, "effect[x2]": plot.MUTED}.items():
        rows = pd.DataFrame({x: rmse(errors(s)).loc[parameter] for x, s in settings.items()}).T
        ax.errorbar(
            rows.index,
            rows["mean"],
            measured.Z_90 * rows["error"],
            marker=".",
            color=colour,
            label=parameter,
        )
        curves[name, parameter] = rows
    ax.set(xlabel=name, ylim=(0, 0.27))
axes[0].set(ylabel="RMSE")
axes[0].legend()
run.figure(figure, "difficulty", "The decay's error falls with a larger effect and more weeks.")

# %%
by_effect, by_decay, by_weeks = (text(curves[name, "decay[x2]"], ".3f") for name in series)
USABLE = 0.1  # an error in the decay that still tells short carry-over from long
by_length = curves["weeks", "decay[x2]"]["mean"]
enough = by_length[by_length < USABLE].index.min()
say(
    f"The decay's RMSE is {by_effect[0.3]} at the smallest effect and {by_effect[1.6]} at the "
    f"largest. It is {by_decay[0.2]} at a decay of 0.2, {by_decay[0.5]} at 0.5 and {by_decay[0.8]} "
    f"at 0.8. Of the lengths tried, {enough} weeks is the shortest that brings it under {USABLE}, "
    f"and 400 weeks bring it to {by_weeks[400]}."
)

# %% [markdown]
# ## Post 2: coverage, and the worth of the plan
#
# The published recipe (dense processes, ADVI) is slow, so it gets fewer seeds. Curve coverage is
# the share of weeks in which the 90% band holds true demand or, for the trend, its best cubic.

# %%
post_2 = {}
for label, setting, prefix in [
    ("fast, NUTS", "post", ""),
    ("published, ADVI", "published", "advi_"),
]:
    error, inside, score = (
        pick(sweeps["trend_cycle"], setting, x) for x in ["error", "inside", "score"]
    )
    name = f"{prefix}elasticity[ooh]"
    rows = {
        "bias of the ooh elasticity": mean(error[[name]]),
        "its RMSE": rmse(error[[name]]),
        "its 50% coverage": mean(inside[[name]] <= 50),
        "its 90% coverage": mean(inside[[name]] <= 90),
        "coverage of the trend": mean(score[[f"{prefix}trend_coverage"]]),
        "coverage of trend + cycle": mean(score[[f"{prefix}demand_coverage"]]),
    }
    post_2[label] = text(pd.concat(rows).droplevel(1), ".3f")
show(pd.DataFrame(post_2).rename_axis("measure"))
say(f"NUTS: {seeds('trend_cycle', 'post')}. ADVI: {seeds('trend_cycle', 'published')}.")

# %% [markdown]
# The two elasticities sum to one, so tvcm's figures mirror ooh's. The fast model's band for trend
# plus cycle is too narrow for true demand, whose sharp New Year dip and weekly wobble a smooth
# curve cannot hold. The published model's extra white noise widens its band.

# %%
scores = pick(sweeps["budget"], "post", "score")
# The exact plan's split between channels, but the same in every week. Sales are in proportion to
# ooh's share to the power 0.3 times tvcm's to the power 0.7, and the flat plan's shares are 0.5.
ooh = 0.3 + pick(sweeps["budget"], "post", "error")["elasticity[ooh]"]
scores["split"] = scores["flat_plan_score"] * ooh**0.3 * (1 - ooh) ** 0.7 / 0.5
plans = text(mean(scores), ".3f")
timing = mean((scores["exact_plan_score"] - scores["split"]).to_frame("timing"))
assert measured.direction(timing.loc["timing"]) == "no clear change"
say(
    f"Under the true sales function, the exact plan reaches {plans['exact_plan_score']} of the "
    f"best possible sales, and an even spread reaches {plans['flat_plan_score']} "
    f"({seeds('budget', 'post')}). The gain comes from the split between channels: that split "
    f"alone, the same in every week, reaches {plans['split']}. The choice of week adds nothing "
    "that we can detect. The six are similar, and which is best depends on wobble in demand that "
    "no model could foresee. Every seed here shares one demand series."
)

# %% [markdown]
# ## Post 2: what cures the jagged plan?
#
# On each seed's fit, we make one attempt with the post's solver and one with each change to it.
# As in [Budget](04_budget.ipynb), `reached` compares a plan with the exact one under the model.
# The next two columns are shares of the plans, and `gain` is in `reached`, seed by seed.

# %%
attempts = pick(sweeps["budget"], "post", "attempt")
variants = [
    "the post's recipe",
    "start on the budget",
    "20 × 20 iterations",
    "another solver",
    "no noise",
]
by_variant = {
    measure: pd.DataFrame({name: attempts[f"{measure}[{name}]"] for name in variants})
    for measure in ["reached", "jagged", "more tvcm"]
}
reached = by_variant["reached"]
gains = mean(reached[variants[1:]].sub(reached["the post's recipe"], axis=0))
cures = pd.DataFrame({measure: text(mean(x)) for measure, x in by_variant.items()})
cures["gain"] = text(gains, "+.3f")
show(cures.fillna("").rename_axis("variant"))

# %%
jagged = by_variant["jagged"].mean()
assert jagged["no noise"] < 0.5 < jagged.drop("no noise").min()
assert list(gains["mean"].nlargest(2).index) == ["no noise", "another solver"]
say(
    "Noise is the cause. Most plans stay jagged under every other change, and without it "
    f"{jagged['no noise']:.0%} are. Of the post's two suggestions, another solver gains more "
    "than more iterations do."
)

# %% [markdown]
# ## Calibration
#
# A model passes if all its curves stay inside the bands, which a right model does in 95% of
# sweeps. First comes the ad-stock model.


# %%
def rank_table(model, first=1, last=None):
    rows = pick(sweeps["calibration"], model, "rank").loc[first:last]
    return {name: x.to_numpy() for name, x in rows.items()}


def outcome(found):
    return "passes" if ranks.passes(found) else "fails"


def calibrate(model):
    found = rank_table(model)
    title = f"{model} {outcome(found)} ({seeds('calibration', model)})"
    run.figure(
        ranks.figure(found, title), f"ranks_{model}", f"Rank ECDFs and their bands: {title}."
    )


calibrate("adstock")

# %% [markdown]
# `wrong_adstock` ignores noise that lingers, and has to fail. It takes 100 correlated weeks for
# 100 independent ones, so it is too sure of itself: look for the S of a narrow posterior.

# %%
calibrate("wrong_adstock")

# %% [markdown]
# Post 2's model has two batches of seeds, because the first once left the band on the cycle's
# length scale. A right model does that in one sweep of twenty. Adding seeds until a test passes
# would prove nothing, so the second batch is one fresh test, and is judged by itself.

# %%
batches = [outcome(rank_table("trend_cycle", first, first + 199)) for first in (1, 201)]
say(f"The test on seeds 1 to 200 **{batches[0]}**, and on 201 to 400 it **{batches[1]}**. Pooled:")
calibrate("trend_cycle")

# %% [markdown]
# Next is the model of [the next notebook](07_fit_your_data.ipynb). `share` is a channel's share
# of sales, `rho` is the noise's autocorrelation, and `power` runs from multiplicative sales to
# additive ones.

# %%
calibrate("mmm")

# %% [markdown]
# Last is that model with four regions and a drifting effect. `region_gap` is the difference between
# two regions' log effects, and `log_regional_sd` says how much regions differ in general.

# %%
calibrate("regions")

# %% [markdown]
# ## Are hierarchies and state-space models worth Stan's trouble?
#
# Post 1 closes by saying that Stan earns its keep with models that least squares cannot fit:
# hierarchical ones, and ones whose coefficients move. Two later lessons build them,
# [Regions](14_regions.ipynb) and [Drifting effects](15_drifting_effects.ipynb). Each row below is
# the error of an estimated return, in the business of one of those lessons. Both businesses were
# made to need the richer model, so this shows what it can gain, and not how often it is needed.

# %%
pooling = pick(sweeps["regions"], "lesson", "score").rename(
    columns=lambda x: x[len("error with ") :]
)
richer = {
    "each region's return": mean(pooling),
    "the national return, with a confounder": rmse(pick(sweeps["regions"], "lesson", "error")),
    "today's return, after wear-out": rmse(pick(sweeps["drifting_effects"], "lesson", "error")),
}
richer = {question: text(rows) for question, rows in richer.items()}
show(pd.concat(richer, names=["question", "model"]).to_frame("RMSE"))


def squared(name):
    return pick(sweeps[name], "lesson", "error") ** 2


savings = {
    "partial pooling over none": pooling["no pooling"] - pooling["partial pooling"],
    "partial pooling over full": pooling["full pooling"] - pooling["partial pooling"],
    "regions over their sum": squared("regions").eval("`added up` - `by region`"),
    "drift over a constant": squared("drifting_effects").eval("constant - drifting"),
}
worth = {name: measured.direction(row) for name, row in mean(pd.DataFrame(savings)).iterrows()}
say(
    f"Seed by seed, we find: {'; '.join(f'for {name}, {x}' for name, x in worth.items())}. Regions "
    f"had {seeds('regions', 'lesson')}, and drift had {seeds('drifting_effects', 'lesson')}."
)

# %% [markdown]
# ## The verdicts

# %%
in_post = text(accuracy["post"], ".3f")
half = text(
    mean((pick(sweeps["estimators"], "post", "inside") <= 50).mean(axis=1).to_frame("all"))
)["all"]
palda_bias = text(mean(errors("post", "palda")), "+.3f")
times = measured.timings("estimators")["seconds"]
verdicts = {
    "Stan is the least accurate": (
        "Behind least squares, but ahead of Palda",
        f"RMSE of the decays: Stan {in_post['stan']}, least squares "
        f"{in_post['least_squares']}, Palda {in_post['palda']}",
    ),
    "Stan is the slowest": (
        "Yes",
        "; ".join(f"{method}: {x:g} s" for method, x in times.items()),
    ),
    "Palda will do if the decay is of no interest": (
        "Partly",
        f"Bias of x1's first-week effect {palda_bias['effect[x1]']}, but totals need the decay",
    ),
    "The noise is underestimated": (
        "No",
        f"An sd was read as a variance; its bias is {noise_bias}",
    ),
    "The intercept comes out low": (
        "In that data set only",
        f"On average, dropping week 1 moves it by {intercept_shift}",
    ),
    "Several truths miss the 50% intervals": ("As they should", f"Mean coverage {half}"),
    "The decays have a long left tail": (
        "Yes",
        f"Their means are below least squares' in {below} of the estimates",
    ),
    "Larger effects make the decay easier": (
        "Yes",
        f"RMSE from {by_effect[0.3]} to {by_effect[1.6]}",
    ),
    "Larger decays are easier": (
        "When large",
        f"RMSE {by_decay[0.2]} at a decay of 0.2, {by_decay[0.5]} at 0.5, {by_decay[0.8]} at 0.8",
    ),
    "Stan pays for hierarchical and state-space models": (
        "Yes" if set(worth.values()) == {"a clear gain"} else "In part",
        "; ".join(f"{name}: {x}" for name, x in worth.items()),
    ),
    "Post 2's model recovers the elasticities": (
        "Yes",
        f"90% coverage {post_2['fast, NUTS']['its 90% coverage']} (NUTS), "
        f"{post_2['published, ADVI']['its 90% coverage']} (ADVI)",
    ),
    "More iterations would smooth the plan": (
        "No",
        f"Share of jagged plans {cures.loc[variants[0], 'jagged']}, and with more iterations "
        f"{cures.loc['20 × 20 iterations', 'jagged']}",
    ),
    "Another solver would smooth it": (
        "It sells more, but is no smoother",
        f"COBYLA gains {cures.loc['another solver', 'gain']}, and its share of jagged plans is "
        f"{cures.loc['another solver', 'jagged']}",
    ),
    "Optimising the plan pays": (
        "Between channels, not between these weeks",
        f"It reaches {plans['exact_plan_score']} of the best; its split alone {plans['split']}; "
        f"an even spread {plans['flat_plan_score']}",
    ),
}
table = pd.DataFrame(verdicts, ["verdict", "evidence"]).T.rename_axis("claim")
run.save("verdicts", table)
show(table)

# %% [markdown]
# The posts' authors showed their code and said what puzzled them, which is what made these
# checks possible.
#
# ## Exercises
#
# **1.** Pretend that you had only seeds 1 to 10. What would you say about Stan's 90% coverage?

# %% tags=["solution"]
few = mean(pick(sweeps["estimators"], "post", "inside").loc[:10] <= 90)
show(pd.DataFrame({"10 seeds": text(few), "all seeds": text(coverage("post"))}))
say(
    "Very little. Anything from 7 to 10 hits of 10 is ordinary for a coverage of 0.9. Do not "
    "believe ± 0.00 either: this standard error breaks down when all the seeds agree."
)

# %% [markdown]
# **2.** In what share of data sets is Stan's decay for x2 closer to the truth than least squares'?

# %% tags=["solution"]
for setting in ["post", "predecessor"]:
    closer = errors(setting).abs() < errors(setting, "least_squares").abs()
    say(f"In the {setting}'s setting: {text(mean(closer))['decay[x2]']}.")
say("A half would be a tie. Averaging costs a little with good data, and pays with poor data.")

# %% [markdown]
# **3.** Does Palda's 90% coverage of x2's decay get better or worse with more weeks? Why?

# %% tags=["solution"]
found = {n: text(coverage(x, "palda"))["decay[x2]"] for n, x in series["weeks"].items()}
show(pd.Series(found, name="coverage").rename_axis("weeks").to_frame())
say("Worse: the interval shrinks around the wrong value.")

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one
