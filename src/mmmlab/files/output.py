"""The guard on a folder of results, whatever starts the notebook.

A run writes into a temporary folder, and `publish` copies that into place. A ledger of checksums
says which files are mmmlab's. No other file, and no edited one, is replaced or deleted.
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from mmmlab.errors import InputError
from mmmlab.files import writing

PRIVATE = ".mmmlab"  # holds the ledger, the lock, and files on their way in
RESULTS, REPORT, FIT, STALE = "results.json", "report.html", "fit.nc", "STALE.txt"
STARTER = "starter.yaml"  # the user edits it, so it outlives the run that wrote it
NO_ANSWER = "no_answer"
UNVERIFIED = f"{PRIVATE}/earlier"  # copies of the files of a run that left no checksums
COPYING_SECONDS = 2  # a copied folder's files are stamped in any order within about this time
STALE_NOTICE = "Stale: the fit that this plan rests on has been replaced. Run the plan again."


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def results(folder: Path) -> dict[str, Any]:
    """What a folder's results.json holds, or nothing if it has no such mapping."""
    try:
        return dict(json.loads((folder / RESULTS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


@dataclass
class Ledger:
    """The files that mmmlab wrote in a folder. One that is being replaced has two checksums."""

    folder: Path
    notebook: str | None = None
    answer: bool = False
    files: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        path = folder / PRIVATE / "ledger.json"
        if not path.exists():
            return cls._from_results(folder)
        try:
            return cls(folder, **json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"'{path}' is damaged. Choose another folder.") from None

    @classmethod
    def _from_results(cls, folder: Path) -> "Ledger":
        """With no ledger, a run's files are those that it lists and that are no newer than it."""
        found = results(folder)
        if not ({"notebook", "answer"} <= set(found) and isinstance(found.get("files"), list)):
            return cls(folder)
        finished = (folder / RESULTS).stat().st_mtime + COPYING_SECONDS
        files = {}
        for name in [*map(str, found["files"]), RESULTS]:
            path = folder / name
            if path.is_file() and folder.resolve() in path.resolve().parents:
                files[name] = [checksum(path)] if path.stat().st_mtime <= finished else []
        return cls(folder, found["notebook"], found["answer"], files)

    def save(self) -> None:
        kept = {"notebook": self.notebook, "answer": self.answer, "files": self.files}
        writing.write_json(self.folder / PRIVATE / "ledger.json", kept)

    def keep_unverified(self) -> list[str]:
        """A file's time cannot prove that nobody edited it, so copy what only that vouches for."""
        if not self.files or (self.folder / PRIVATE / "ledger.json").exists():
            return []
        for name in self.files:
            (self.folder / UNVERIFIED / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.folder / name, self.folder / UNVERIFIED / name)
        return [f"The earlier run's files are kept in '{self.folder / UNVERIFIED}'."]

    def owns(self, name: str) -> bool:
        path = self.folder / name
        if name not in self.files or path.is_symlink() or not path.is_file():
            return False
        return checksum(path) in self.files[name]

    def refuse_clashes(self, names: list[str]) -> None:
        """Stop if writing these files would replace anything that is not mmmlab's."""
        clashes = [
            name
            for name in names
            if (self.folder / name).exists(follow_symlinks=False) and not self.owns(name)
        ]
        folders = {str(parent) for name in names for parent in Path(name).parents}
        clashes += [name for name in sorted(folders) if (self.folder / name).is_file()]
        if clashes:
            listed = ", ".join(f"'{self.folder / name}'" for name in clashes)
            raise InputError(
                f"The results would replace {listed}, which mmmlab did not write or which you have "
                "edited. Nothing was changed. Choose another folder for them, or move yours."
            )

    def put(self, sources: dict[str, Path | bytes]) -> None:
        """Write files by name. At every moment the ledger accounts for what is in the folder."""
        self.refuse_clashes(list(sources))
        incoming = self.folder / PRIVATE / "incoming"
        shutil.rmtree(incoming, ignore_errors=True)  # what a killed run left
        incoming.mkdir(parents=True)
        copies = {name: incoming / str(number) for number, name in enumerate(sources)}
        for name, source in sources.items():
            copies[name].write_bytes(source.read_bytes() if isinstance(source, Path) else source)
            self.files.setdefault(name, []).append(checksum(copies[name]))
        self.save()
        for name, copy in copies.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            copy.replace(self.folder / name)
            self.files[name] = self.files[name][-1:]
        self.save()
        incoming.rmdir()

    def remove_all_but(self, kept: set[str]) -> None:
        for name in set(self.files) - kept:
            if self.owns(name):
                (self.folder / name).unlink()
                with contextlib.suppress(OSError):  # and its folders, if that leaves them empty
                    os.removedirs((self.folder / name).parent)
            del self.files[name]
        self.save()


def _mark_stale_plans(out: Path, fit: str) -> list[str]:
    """Mark the plans within `out` that rest on the fit with this checksum."""
    notices = []
    for path in sorted([*out.glob(f"*/{RESULTS}"), *out.glob(f"*/*/{RESULTS}")]):
        found = results(path.parent)
        if "optimality_gap" not in found or found.get("fit_checksum", fit) != fit:
            continue
        if (ledger := Ledger.read(path.parent)).notebook != "plan_your_budget":
            continue
        marked: dict[str, Path | bytes] = {}
        if not (path.parent / STALE).exists():
            marked[STALE] = f"{STALE_NOTICE}\n".encode()
        if ledger.owns(REPORT) and not found.get("stale"):
            banner = f'<body><p class="warning">{STALE_NOTICE}</p>'.encode()
            marked[REPORT] = (path.parent / REPORT).read_bytes().replace(b"<body>", banner, 1)
        if ledger.owns(RESULTS):
            marked[RESULTS] = writing.as_json(found | {"stale": True}).encode()
        notices += ledger.keep_unverified()
        ledger.put(marked)
        notices.append(f"The plan in '{path.parent}' rests on the earlier fit: it is now stale.")
    return notices


def _offer_starter(ledger: Ledger, offer: Path) -> list[str]:
    """A new starter takes the usual name, and the user's edits to the last one move aside."""
    path = ledger.folder / STARTER
    notices: list[str] = []
    if path.exists() and checksum(offer) in ledger.files.get(STARTER, []):
        return notices  # the same offer again, so any edits still apply
    if path.exists() and STARTER in ledger.files and not ledger.owns(STARTER):
        names = (path.with_stem(f"starter-{number}") for number in itertools.count(1))
        kept = path.rename(next(x for x in names if not x.exists(follow_symlinks=False)))
        notices.append(f"Your edited starter is kept as '{kept}'.")
    ledger.put({STARTER: offer})
    return notices


def last_run_failed(folder: Path) -> bool:
    """Whether a run later than the one whose answer is in this folder did not converge."""
    return results(folder / NO_ANSWER).get("converged") is False


class Output:
    """One run's files. Nothing in `out` changes until `publish`."""

    def __init__(self, out: Path, notebook: str, expected: tuple[str, ...] = ()) -> None:
        """Refuse at once a folder that cannot take this notebook's `expected` files."""
        self.out, self.notebook = out.expanduser().absolute(), notebook
        self._ledger().refuse_clashes([RESULTS, *expected])
        self.scratch = tempfile.TemporaryDirectory(prefix="mmmlab-")
        self.staging = Path(self.scratch.name, "out")
        self.staging.mkdir()

    def _ledger(self) -> Ledger:
        ledger = Ledger.read(self.out)
        holder = "a sweep" if (self.out / "sweep.json").exists() else ledger.notebook
        if holder not in {None, self.notebook} and (ledger.files or holder == "a sweep"):
            raise InputError(f"'{self.out}' holds results of {holder}. Choose another --out.")
        ledger.notebook = self.notebook
        return ledger

    def publish(self, answer: bool, crashed: bool = False) -> tuple[Path, list[str]]:
        """Copy the run into place. Returns the folder that it went to, and news for the user.

        A run that gives no answer never takes the place of one that did.
        """
        paths = [path for path in sorted(self.staging.rglob("*")) if path.is_file()]
        staged = {path.relative_to(self.staging).as_posix(): path for path in paths}
        summary = {"notebook": self.notebook, "answer": answer}
        summary |= {"files": [name for name in staged if name != RESULTS]}
        starter = staged.pop(STARTER, None)
        (self.out / PRIVATE).mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.out / PRIVATE / "lock"):
            ledger = self._ledger()
            aside = crashed or (not answer and ledger.answer and ledger.owns(RESULTS))
            prefix = f"{NO_ANSWER}/" if aside else ""
            sources: dict[str, Path | bytes] = {prefix + name: x for name, x in staged.items()}
            sources[prefix + RESULTS] = writing.as_json(results(self.staging) | summary).encode()
            ledger.refuse_clashes(list(sources))
            notices = ledger.keep_unverified()
            notices += _offer_starter(ledger, starter) if starter else []
            earlier_fit = list(ledger.files.get(FIT, []))
            if not aside:
                ledger.answer = answer
            ledger.put(sources)
            others = [name for name in ledger.files if not name.startswith(prefix)]
            ledger.remove_all_but({*sources, *others, STARTER})
            if earlier_fit and earlier_fit != ledger.files.get(FIT):
                notices += _mark_stale_plans(self.out, earlier_fit[-1])
        return self.out / prefix, notices
