"""Compile Stan programs once, into a cache that every notebook and process shares."""

import functools
import hashlib
import json
import logging
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import cmdstanpy
import filelock
import platformdirs

from mmmlab import paths
from mmmlab.errors import InputError

EXE = ".exe" if platform.system() == "Windows" else ""

# Sampler trouble is reported from the draws themselves, by `stan.Fit.problems`.
cmdstanpy.utils.get_logger().setLevel(logging.CRITICAL)


def cache() -> Path:
    return Path(os.environ.get("MMMLAB_CACHE") or platformdirs.user_cache_dir("mmmlab"))


def cmdstan() -> Path:
    """Find CmdStan, in this conda environment even if it was not activated."""
    programs = Path(sys.prefix, "bin")
    if (programs / "cmdstan").is_dir():
        os.environ.setdefault("CMDSTAN", str(programs / "cmdstan"))
        for compiler in [*programs.glob("*-conda-*-c++"), *programs.glob("*-darwin*-clang++")]:
            os.environ.setdefault("CXX", str(compiler))
        if str(programs) not in os.environ["PATH"].split(os.pathsep):
            os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError:
        raise InputError(
            "CmdStan was not found. Install it with `conda install -c conda-forge cmdstan` or "
            "`python -m cmdstanpy.install_cmdstan`, or set CMDSTAN to the folder that holds it."
        ) from None


def source(name: str) -> str:
    """The text of one of our programs, such as "adstock" or "functions/marginal"."""
    return (paths.STAN / f"{name}.stan").read_text(encoding="utf-8")


def _stanc(text: str, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.stan")
        program.write_text(text, encoding="utf-8")
        command = [str(cmdstan() / "bin" / f"stanc{EXE}"), *options, "--include-paths=.", program]
        done = subprocess.run(
            list(map(str, command)), cwd=paths.STAN, capture_output=True, encoding="utf-8"
        )
    if done.returncode:
        raise InputError(f"Stan cannot read the program:\n{done.stderr}")
    return done.stdout


@functools.cache
def parameters(text: str) -> tuple[str, ...]:
    """The names in a program's parameters block."""
    return tuple(json.loads(_stanc(text, "--info"))["parameters"])


@functools.cache
def build(text: str) -> cmdstanpy.CmdStanModel:
    """The compiled model for a program's text. A new text takes up to two minutes, once."""
    # With its includes written out, a program compiles under any path.
    flat = _stanc(text, "--auto-format", "--canonicalize=includes,strip-comments")
    # Stan's optimiser speeds up matrix algebra, and only slows the compile of other programs.
    options = {"O1": True} if "marginal_density" in text else {}
    build_facts = [options, cmdstan(), cmdstanpy.cmdstan_version()]
    key = hashlib.sha256(f"{flat}{build_facts}".encode()).hexdigest()[:16]
    executable = cache() / f"model_{key}{EXE}"
    cache().mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache() / f"{key}.lock"):
        if not executable.exists():
            with tempfile.TemporaryDirectory(dir=cache()) as folder:
                program = Path(folder, "program.stan")
                program.write_text(flat, encoding="utf-8")
                built = cmdstanpy.compile_stan_file(program, stanc_options=options)
                Path(built).replace(executable)
    return cmdstanpy.CmdStanModel(exe_file=executable)


def run_method(text: str, *arguments: str) -> None:
    """Call a compiled program directly, for output that cmdstanpy has no option for."""
    subprocess.run([str(build(text).exe_file), *arguments], check=True, capture_output=True)
