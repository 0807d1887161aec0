"""Sample the programs that are written to be read: mmm.stan, mmm_steps.stan and regions.stan."""

import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np

from mmmlab import stan

# Target acceptance rates and relative lengths. These posteriors curve, so steps start small.
ATTEMPTS = [(0.97, 1), (0.995, 1), (0.999, 2)]
# Warm-up: leave the peak, learn how some sixty parameters move together, then tune the step.
LEAVE, LEARN, TUNE = 20, 250, 50
START_POWER = 0.9985  # additive, so that no return is out of bounds


def sample(program: str, data: dict, seed: int, draws: int = 600) -> stan.Fit:
    """NUTS from the posterior's peak, for `inputs.plain_data`. `draws` is per chain."""
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "data.json"))
        cmdstanpy.write_stan_json(file, data)
        start = {"roi": np.full(data["C"], data["central_roi"]), "power": START_POWER}
        peak, covariance = stan.mode(program, file, start)
        return stan.sample(
            program,
            file,
            seed,
            LEAVE + LEARN + TUNE,
            draws,
            attempts=ATTEMPTS,
            inits=peak,
            metric="dense_e",
            inv_metric=covariance,
            adapt_init_phase=LEAVE,
            adapt_metric_window=LEARN,
            adapt_step_size=TUNE,
        )
