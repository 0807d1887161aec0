"""Awkward paths, broken tools and damaged caches. Only one test runs the real C++ compiler."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from mmmlab import paths
from mmmlab.errors import InputError
from mmmlab.running.kernel import Kernel
from mmmlab.stan import compiler, toolchain

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The stand-in tools are shell scripts.")
ROOT = Path(__file__).parents[1]


def tool(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """An empty cache, and a make that copies a real executable. Gives the calls so far."""
    real, log = compiler.build("adstock").exe_file, tmp_path / "calls"
    script = f'echo "$@" >> "{log}"\nfor target; do :; done\ncp "{real}" "$target"'
    monkeypatch.setenv("MAKE", tool(tmp_path / "make", script))
    monkeypatch.setenv("MMMLAB_CACHE", str(tmp_path / "cache"))
    return lambda: log.read_text().splitlines()


def test_a_real_compile_with_spaces_and_a_relative_cache(tmp_path, monkeypatch):
    (tmp_path / "my temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my temp"))
    monkeypatch.setenv("MMMLAB_CACHE", "my cache")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "chdir", lambda _: pytest.fail("Other threads share the directory."))
    model = compiler.build("parameters { real x; } model { target += -square(x); }")
    monkeypatch.undo()
    assert Path(model.exe_file).parent == tmp_path.resolve() / "my cache"
    assert model.log_prob({"x": 3})["lp__"].item() == -9


def test_condas_own_path_may_hold_a_space(tmp_path, monkeypatch):
    prefix = tmp_path / "my project/.conda"
    (prefix / "conda-meta").mkdir(parents=True)
    specs = prefix / "lib/gcc/x86_64-conda-linux-gnu/14/specs"
    specs.parent.mkdir(parents=True)
    specs.write_text(f"-rpath {prefix}/lib")
    tool(prefix / "bin/cmdstan/bin/stanc", "")
    (prefix / "bin/cmdstan/makefile").write_text(
        "CMDSTAN_VERSION := 2.39.0\n%/program:\n"
        "\tprintf '%s\\n' $(TBB_INC) $(CXXFLAGS) > $@\n\tcat $(subst -specs=,,$(LDFLAGS)) >> $@\n"
    )
    monkeypatch.setattr("sys.prefix", str(prefix))
    monkeypatch.setenv("CMDSTAN", str(prefix).split()[0])  # as activating it leaves these
    monkeypatch.setenv("CXXFLAGS", f"-I{prefix}/include")
    monkeypatch.delenv("LDFLAGS", raising=False)
    toolchain.make("", [], tmp_path / "words")
    assert (tmp_path / "words").read_text().splitlines() == [
        f"{prefix}/include/",
        f"-I{prefix}/include",
        "-rpath " + f"{prefix}/lib".replace(" ", "\\ "),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:100_000]),
        lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"),
        lambda path: path.chmod(0o644),
        lambda path: shutil.rmtree(path.parent),
    ],
    ids=["truncated", "altered", "not executable", "deleted"],
)
def test_a_damaged_executable_is_rebuilt(builds, damage):
    path = Path(compiler.build("adstock").exe_file)
    sound = path.read_bytes()
    compiler.build("adstock")
    assert len(builds()) == 1
    damage(path)
    assert compiler.build("adstock").exe_info() and path.read_bytes() == sound
    assert len(builds()) == 2


def test_only_the_named_programs_are_optimised(builds):
    for program in "trend_cycle", compiler.source("trend_cycle"), "adstock":
        compiler.build(program)
    compiler.build("// marginal_density\nmodel {}")
    assert ["--O1" in call for call in builds()] == [True, False, False]
    assert all((paths.STAN / f"{name}.stan").exists() for name in compiler.OPTIMISED)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'make: g++: No such file' >&2; exit 2", "g++: No such file"),
        ('for x; do :; done; echo junk > "$x"', "does not start"),
    ],
)
def test_check_does_not_pass_a_broken_compiler(tmp_path, command, script, cause):
    broken = {"MAKE": tool(tmp_path / "make", script), "MMMLAB_CACHE": "cache"}
    done = command("check", env=os.environ | broken)
    assert done.returncode == 1 and cause in done.stderr
    assert "Traceback" not in done.stderr and "ready" not in done.stdout


def test_a_missing_make_or_an_unusable_cache(builds, tmp_path, monkeypatch):
    monkeypatch.setenv("MAKE", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="absent', which could not be run"):
        compiler.build("adstock")
    monkeypatch.setenv("MMMLAB_CACHE", str(tmp_path / "make"))  # a file
    with pytest.raises(InputError, match="Set MMMLAB_CACHE"):
        compiler.build("adstock")


def test_an_old_or_missing_cmdstan(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(InputError, match="CmdStan was not found in"):
        compiler.build("adstock")
    tool(tmp_path / "bin/stanc", "exit 2")
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.32.2\n")
    with pytest.raises(InputError, match="is version 2.32, and mmmlab needs 2.36 or later"):
        compiler.build("adstock")


def test_a_kernel_starts_under_a_long_temporary_folder(tmp_path, monkeypatch):
    folder = tmp_path / ("long " * 20)
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with contextlib.closing(Kernel()) as kernel:
        kernel.reset(tmp_path)
        assert kernel.ready


@pytest.fixture
def make_env(tmp_path):
    """Make the environment in "my project", with no conda tool on PATH."""
    clone, programs = tmp_path / "my project", tmp_path / "bin"
    (clone / "src").mkdir(parents=True)
    for name in "Makefile", "environment.yml":
        shutil.copy(ROOT / name, clone)
    programs.mkdir()
    for name in "find", "ls", "make", "mkdir", "rm", "touch":
        (programs / name).symlink_to(shutil.which(name))

    def call(**tools):
        env = {name: tool(tmp_path / "my tools" / name, x) for name, x in tools.items()}
        env["PATH"] = str(programs)
        return subprocess.run(
            ["make", ".conda/.created"], cwd=clone, env=env, capture_output=True, text=True
        )

    return call


@pytest.mark.parametrize("variable", ["MAMBA_EXE", "CONDA_EXE"])
def test_make_finds_a_tool_that_is_not_on_the_path(make_env, variable):
    assert "No conda tool" in make_env().stderr
    done = make_env(**{variable: 'mkdir .conda; echo "did $2"'})
    assert done.returncode == 0 and "did create" in done.stdout


def test_make_never_deletes_an_environment(make_env, tmp_path):
    kept = tmp_path / "my project/.conda/mine.txt"
    kept.parent.mkdir()
    kept.touch()
    assert "not a conda environment" in make_env(CONDA_EXE="exit 0").stderr
    (kept.parent / "conda-meta").mkdir()
    assert make_env().returncode and make_env(CONDA_EXE="exit 1").returncode
    assert "did update" in make_env(CONDA_EXE='echo "did $2"').stdout
    assert kept.exists()
