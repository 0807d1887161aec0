"""Compile Stan programs once, into a cache that every notebook and process shares."""

import functools
import hashlib
import json
import logging
import os
import re
import subprocess
from pathlib import Path

import cmdstanpy
import filelock
import platformdirs

from mmmlab import paths
from mmmlab.errors import InputError, unknown
from mmmlab.files import writing
from mmmlab.stan import toolchain
from mmmlab.stan.toolchain import cmdstan

# Stan's optimiser speeds up these programs' matrix algebra. It only slows the compile of others.
OPTIMISED = ("mmm_fast", "trend_cycle")
SHOWN_LINES = 6  # of a failed run's output, whose cause is at the end

# Sampler trouble is reported from the draws themselves, by `stan.Fit.problems`.
cmdstanpy.utils.get_logger().setLevel(logging.CRITICAL)

# The executables that this process has checked, each with its size and time of change then.
_checked: dict[Path, tuple[int, int]] = {}


def cache() -> Path:
    folder = os.environ.get("MMMLAB_CACHE") or platformdirs.user_cache_dir("mmmlab")
    return Path(folder).expanduser().resolve()


def source(name: str) -> str:
    """The text of one of our programs, such as "adstock" or "functions/marginal"."""
    path = paths.STAN / f"{name}.stan"
    if not path.is_file():
        raise unknown("Stan program", name, sorted(x.stem for x in paths.STAN.glob("*.stan")))
    return path.read_text(encoding="utf-8")


def text(program: str) -> str:
    """A program's text, given that text or the name of one of ours."""
    return program if "{" in program else source(program)


_stanc = functools.cache(toolchain.stanc)


def parameters(program: str) -> tuple[str, ...]:
    """The names in a program's parameters block."""
    return tuple(json.loads(_stanc(text(program), "--info"))["parameters"])


def _checksum(executable: Path) -> bytes:
    return hashlib.sha256(executable.read_bytes()).hexdigest().encode()


def _fault(executable: Path) -> str | None:
    """Why an executable cannot be used. None if it is as it was built, and it starts."""
    try:
        status = executable.stat()
        state = status.st_size, status.st_ctime_ns
        if _checked.get(executable) == state:
            return None
        if _checksum(executable) != executable.with_suffix(".sha256").read_bytes():
            return "It is damaged."
        done = subprocess.run([executable, "info"], capture_output=True, errors="replace")
    except OSError as error:
        return f"{error.strerror}."
    if done.returncode:
        return done.stderr.strip() or f"It exits with code {done.returncode}."
    _checked[executable] = state
    return None


def _compile(flat: str, flags: list[str], executable: Path) -> None:
    with writing.replacing(executable) as partial:
        toolchain.make(flat, flags, partial)
        executable.with_suffix(".sha256").write_bytes(_checksum(partial))
    if fault := _fault(executable):
        raise InputError(
            f"A model compiled, but does not start from '{cache()}'. {fault} If programs may "
            "not run from that folder, set MMMLAB_CACHE to another."
        )


def build(program: str) -> cmdstanpy.CmdStanModel:
    """The compiled model for a name or a text. A new text takes up to two minutes, once."""
    # With its includes written out, a program compiles under any path.
    flat = _stanc(text(program), "--auto-format", "--canonicalize=includes,strip-comments")
    options = {"O1": True} if text(program) in map(source, OPTIMISED) else {}
    build_facts = [options, cmdstan(), cmdstanpy.cmdstan_version()]
    key = hashlib.sha256(f"{flat}{build_facts}".encode()).hexdigest()[:16]
    executable = cache() / f"model_{key}{toolchain.EXE}"
    if _fault(executable):
        try:
            cache().mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(cache() / f"{key}.lock"):
                if _fault(executable):  # another process may have built it meanwhile
                    _compile(flat, [f"--{name}" for name in options], executable)
        except OSError as error:
            raise InputError(
                f"A compiled model cannot be kept in '{cache()}': {error.strerror}. "
                "Set MMMLAB_CACHE to another folder."
            ) from None
    return cmdstanpy.CmdStanModel(exe_file=executable)


def failure(console: str) -> InputError:
    """Stan's last words, from the output that follows its list of settings."""
    said = re.split(r"^num_threads = .*", console, flags=re.MULTILINE)[-1]
    lines = list(dict.fromkeys(line.strip() for line in said.splitlines() if line.strip()))
    cause = "\n".join(lines[-SHOWN_LINES:])
    return InputError(f"Stan stopped before it had finished. Its last output was:\n{cause}")


def run_method(program: str, *arguments: str) -> None:
    """Call a compiled program directly, for output that cmdstanpy has no option for."""
    command = [str(build(program).exe_file), *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise failure(done.stdout + done.stderr)
