"""The `mmmlab` command. Each action imports what it needs, so that --help is instant."""

import argparse
import contextlib
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from mmmlab.errors import InputError, NotConverged


def _once(pairs: list[list[str]], option: str) -> dict[str, str]:
    names = [name for name, _ in pairs]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise InputError(f"{option} {twice} is given twice. Put all of its value in one place.")
    return {name: value for name, value in pairs}


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    from mmmlab.files.parameters import read_yaml

    given: dict[str, Any] = {}
    for file in arguments.file:
        values = read_yaml(Path(file).read_bytes(), f"'{file}'") or {}
        if not isinstance(values, dict):
            raise InputError(f"'{file}' must hold lines of the form `name: value`.")
        given |= values
    return given | _once(arguments.parameter, "-p")


def _seeds(text: str) -> list[int]:
    from mmmlab.running.sweep import MAX_RUNS

    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"--seeds must look like 1-200 or 1,5,10-20, not '{text}'.")
        seeds += span[: MAX_RUNS + 1]
    return sorted(set(seeds))


def _grid_values(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    values, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values if value.strip()]


def _run(arguments: argparse.Namespace) -> None:
    from mmmlab.running.kernel import Kernel

    with contextlib.closing(Kernel()) as kernel:
        from mmmlab.running.run import run_on  # a slow import, made while the kernel starts

        results = run_on(kernel, arguments.name, arguments.out, _given(arguments))
    for line in filter(None, [results.get("message"), *results["notices"]]):
        print(line)
    print(f"Report: {results['report']}")
    if "starter.yaml" in results["files"]:
        starter = Path(arguments.out, "starter.yaml")
        words = ["mmmlab", "run", arguments.name, "-f", str(starter), "--out", arguments.out]
        print(f"Check {starter}, then run:\n  {shlex.join(words)}")


def _sweep(arguments: argparse.Namespace) -> None:
    from mmmlab.running.sweep import sweep, tally

    if arguments.workers is not None and arguments.workers < 1:
        raise InputError("--workers must be at least 1.")
    grid = {name: _grid_values(values) for name, values in _once(arguments.grid, "--grid").items()}
    seeds, given, out = _seeds(arguments.seeds), _given(arguments), Path(arguments.out)
    results = sweep(arguments.name, seeds, out, given, grid, arguments.scheduler, arguments.workers)
    counts = tally(results)
    print(", ".join(f"{n} {status}" for status, n in counts.items()) + f": {out / 'results.csv'}")
    if counts["failed"] == counts.sum():
        raise InputError(f"Every run failed. The first: {results['message'].iloc[0]}")


def _check(_: argparse.Namespace) -> None:
    from mmmlab.running.installation import check

    check()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mmmlab", description="Bayesian marketing mix notebooks.")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    run = actions.add_parser("run", help="run a notebook and write its report and tables")
    sweep = actions.add_parser("sweep", help="run a notebook over many seeds")
    check = actions.add_parser("check", help="test the installation and compile the models")
    pair: dict[str, Any] = {"nargs": 2, "action": "append", "default": []}
    for action in run, sweep:
        action.add_argument("name", help="a notebook, such as adstock or fit_your_data, or a path")
        action.add_argument("--out", required=True, metavar="DIR", help="folder for the results")
        action.add_argument(
            "-p", dest="parameter", metavar=("KEY", "VALUE"), help="set a parameter", **pair
        )
        action.add_argument(
            "-f",
            dest="file",
            action="append",
            default=[],
            metavar="PARAMS.yaml",
            help="read parameters; -p overrides them",
        )
    sweep.add_argument("--seeds", required=True, help="such as 1-200 or 1,5,10-20")
    sweep.add_argument("--grid", metavar=("KEY", "V1,V2"), help="vary a parameter", **pair)
    sweep.add_argument("--workers", type=int, help="local kernels (default: one per core)")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    for action, function in [(run, _run), (sweep, _sweep), (check, _check)]:
        action.set_defaults(function=function)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.function(arguments)
    except (InputError, OSError, RuntimeError) as error:
        print(f"mmmlab: {error}", file=sys.stderr)
        return 3 if isinstance(error, NotConverged) else 1
    except KeyboardInterrupt:
        print("mmmlab: interrupted. Earlier results are intact.", file=sys.stderr)
        return 130
    return 0
