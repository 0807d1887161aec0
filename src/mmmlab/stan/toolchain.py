"""Find CmdStan, and drive its two tools: stanc, which reads Stan, and make, which builds it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cmdstanpy

from mmmlab import paths
from mmmlab.errors import InputError

EXE = ".exe" if platform.system() == "Windows" else ""
OLDEST = (2, 36)  # the first that reads `jacobian +=`
HOW_TO_INSTALL = (
    "Install it with `conda install -c conda-forge cmdstan` or "
    "`python -m cmdstanpy.install_cmdstan`, or set CMDSTAN to the folder that holds it."
)
SHOWN_LINES = 15  # of a failed build's output, whose cause is at the end


def cmdstan() -> Path:
    """Find CmdStan, in this conda environment even if it was not activated."""
    ours = Path(sys.prefix, "bin", "cmdstan")
    # Activating the environment sets CMDSTAN to this path, but only up to its first space.
    if ours.is_dir() and os.environ.get("CMDSTAN", "") in {"", str(ours).split()[0]}:
        os.environ["CMDSTAN"] = str(ours)
    try:
        folder = Path(cmdstanpy.cmdstan_path()).absolute()
        version = cmdstanpy.cmdstan_version()
    except (ValueError, OSError):
        where = f" in '{os.environ['CMDSTAN']}'" if os.environ.get("CMDSTAN") else ""
        raise InputError(f"CmdStan was not found{where}. {HOW_TO_INSTALL}") from None
    if version and version < OLDEST:
        raise InputError(
            f"The CmdStan in '{folder}' is version {version[0]}.{version[1]}, and mmmlab needs "
            f"{OLDEST[0]}.{OLDEST[1]} or later. {HOW_TO_INSTALL}"
        )
    return folder


def _run(command: list[str], folder: Path, env: dict | None = None) -> subprocess.CompletedProcess:
    try:
        return subprocess.run(
            command, cwd=folder, env=env, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise InputError(
            f"Stan needs '{command[0]}', which could not be run: {error.strerror}."
        ) from None


def stanc(text: str, *options: str) -> str:
    """What stanc prints for a program, which may include the files in stan/functions."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.stan")
        program.write_text(text, encoding="utf-8")
        tool = cmdstan() / "bin" / f"stanc{EXE}"
        done = _run([str(tool), *options, "--include-paths=.", str(program)], paths.STAN)
    if done.returncode:
        cause = done.stderr.replace(str(program), program.name)
        raise InputError(f"Stan cannot read the program:\n{cause}")
    return done.stdout


def _make_command(scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The command and environment for make. A CmdStan from conda uses that conda's compiler."""
    env = dict(os.environ)
    command = [env.get("MAKE", "mingw32-make" if EXE else "make")]
    prefix = cmdstan().parent.parent
    if EXE or not (prefix / "conda-meta").is_dir():
        return command, env
    programs = prefix / "bin"
    env["PATH"] = f"{programs}{os.pathsep}{env.get('PATH', os.defpath)}"
    for compiler in [*programs.glob("*-conda-*-c++"), *programs.glob("*-darwin*-clang++")]:
        env.setdefault("CXX", compiler.name)
    # conda writes its own path into these with no quotes, so a space would split it.
    quoted = shlex.quote(str(prefix))
    for name in {"CC", "CXX", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS"} & set(env):
        env[name] = env[name].replace(str(prefix), quoted)
    if " " in str(prefix):  # and so it does in GCC's rules for linking, which a copy can override
        for specs in prefix.glob("lib/gcc/*-conda-*/*/specs"):
            escaped = str(prefix).replace(" ", "\\ ")
            rules = specs.read_text(encoding="utf-8").replace(str(prefix), escaped)
            (scratch / "specs").write_text(rules, encoding="utf-8")
            env["LDFLAGS"] = f"{env.get('LDFLAGS', '')} -specs={scratch / 'specs'}"
    return [*command, f"TBB_INC={quoted}/include/"], env


def _folder_for_make(preferred: Path) -> Path:
    """make cannot name a file whose path holds a space or most punctuation."""
    for folder in preferred, Path(tempfile.gettempdir()), Path("/tmp"):
        if re.fullmatch(r"(\w:)?[\w./-]+", folder.as_posix()) and os.access(folder, os.W_OK):
            return folder
    raise InputError("Stan cannot compile here. Set MMMLAB_CACHE to a path without spaces.")


def make(text: str, flags: list[str], executable: Path) -> None:
    """Compile a program that has no includes.

    cmdstanpy could do this, but it changes the directory of the whole process while it does.
    """
    with tempfile.TemporaryDirectory(dir=_folder_for_make(executable.parent)) as folder:
        command, env = _make_command(Path(folder))
        command += [f"STANCFLAGS+={flag}" for flag in [*flags, "--filename-in-msg=program.stan"]]
        Path(folder, "program.stan").write_text(text, encoding="utf-8")
        built = Path(folder, f"program{EXE}")
        done = _run([*command, built.as_posix()], cmdstan(), env)
        if done.returncode:
            cause = "\n".join((done.stderr or done.stdout).splitlines()[-SHOWN_LINES:])
            raise InputError(
                "Stan could not compile a model. That takes a C++ compiler and about 2 GB of "
                f"free memory. The build in '{cmdstan()}' ended with:\n{cause}"
            )
        shutil.move(built, executable)
