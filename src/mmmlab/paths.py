"""Where the notebooks, Stan programs and example data are, in a checkout or a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
NOTEBOOKS = _ROOT / "notebooks"
STAN = _ROOT / "stan"
DATA = PACKAGE / "data"
MEASURED = DATA / "measured"  # what `make sweeps` and `make bench` found
