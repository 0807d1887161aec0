import subprocess
import sys

import pytest
import threadpoolctl
from hypothesis import settings

from mmmlab import paths
from mmmlab.mmm import attribution, checks, model
from mmmlab.mmm.data import EXAMPLE, load

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
threadpoolctl.threadpool_limits(1)

MMMLAB = [sys.executable, "-c", "import sys, mmmlab.cli; sys.exit(mmmlab.cli.main())"]


@pytest.fixture
def command(tmp_path):
    """Run `mmmlab` in an empty folder."""

    def call(*arguments, **options):
        words = [*MMMLAB, *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)

    return call


@pytest.fixture
def script(tmp_path):
    """Write a small notebook whose parameters are `seed`, `size` and `data`."""

    def write(*cells):
        head = [
            '# %% tags=["parameters"]\nseed: int = 0\nsize: float = 1.0\ndata: str | None = None',
            "# %%\nimport os, pathlib\nout = pathlib.Path(os.environ['MMMLAB_OUT'])",
        ]
        path = tmp_path / "trial.py"
        path.write_text("\n\n".join([*head, *(f"# %%\n{cell}" for cell in cells)]) + "\n")
        return path

    return write


@pytest.fixture(scope="session")
def example():
    return load(paths.DATA / "example.csv", **EXAMPLE)


@pytest.fixture(scope="session")
def fitted(example):
    return model.fit(example)


@pytest.fixture(scope="session")
def roi(fitted):
    return attribution.returns(fitted)[0]


@pytest.fixture(scope="session")
def verdict(fitted, roi):
    return checks.verdict(fitted, roi)
