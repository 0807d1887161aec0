"""`mmmlab check`: do before a class whatever is slow or could go wrong in it."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from mmmlab import paths
from mmmlab.running.sweep import sweep
from mmmlab.stan import compiler


def compile_programs() -> None:
    """Build each program, or rebuild it if its executable is damaged or does not start."""
    programs = sorted(paths.STAN.glob("*.stan"), key=lambda path: -path.stat().st_size)
    with ThreadPoolExecutor(2) as pool:  # a compile takes about 2 GB of memory
        built = pool.map(compiler.build, [path.stem for path in programs])
        list(tqdm(built, "Compiling Stan programs", len(programs), unit="program"))


def check() -> None:
    print(f"CmdStan is at {compiler.cmdstan()}")
    compile_programs()
    with tempfile.TemporaryDirectory() as folder:
        result = sweep("estimators", [1], folder).iloc[0]
    if result["status"] != "ok":
        raise RuntimeError(f"The trial fit did not succeed. {result['message']}")
    print("A notebook ran and its fit converged. You are ready.")
