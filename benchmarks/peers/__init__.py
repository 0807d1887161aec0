"""Run the peers in environments of their own, under build/bench."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.cases import Case

WORK = Path("build/bench")
PYMC = ("pymc_marketing_job.py", ["pymc-marketing==1.3.0", "nutpie==0.16.11"])
PEERS = {
    "PyMC-Marketing": (*PYMC, {"moving_baseline": False}),
    "PyMC-Marketing, moving baseline": (*PYMC, {"moving_baseline": True}),
    "Meridian": ("meridian_job.py", ["google-meridian==2.1.0"], {}),
}
PYMC_VARIANTS = [name for name in PEERS if name.startswith("PyMC")]


def _python(script: str, requirements: list[str]) -> Path:
    home = WORK / Path(script).stem
    python, ready = home / "bin" / "python", home / "-".join(requirements)
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        ready.touch()
    return python


def run(peer: str, case: Case, seed: int = 1, jobs: Path = WORK / "jobs", **options) -> dict:
    """One peer's result on one case. It is kept in `jobs`, so an interrupted run resumes."""
    script, requirements, variant = PEERS[peer]
    program, table = Path(__file__).with_name(script), case.table.to_csv(index=False)
    job = {"channels": case.channels, "controls": case.controls, "seed": seed, **variant, **options}
    key = json.dumps([job, table, requirements, program.read_text()])
    folder = jobs / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not (folder / "result.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "table.csv").write_text(table)
        (folder / "job.json").write_text(json.dumps(job | {"table": str(folder / "table.csv")}))
        command = [_python(script, requirements), program, folder / "job.json"]
        with (folder / "log.txt").open("w") as log:
            subprocess.run([*command, folder / "result.json"], stdout=log, stderr=log, check=True)
    return json.loads((folder / "result.json").read_text())
