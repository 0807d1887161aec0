"""`make bench`: measure us and the peers, and write docs/benchmarks.md."""

import argparse
from pathlib import Path

import threadpoolctl

from benchmarks import accuracy, change, growth, interfaces, page, recovery, regional, speed
from mmmlab.files import writing

PARTS = {
    "speed": speed.beside_peers,
    "posts": speed.posts,
    "growth": growth.fit,
    "planner": growth.planner,
    "interfaces": interfaces.commands,
    "students": interfaces.student_cells,
    "make": interfaces.make,
    "outside": recovery.outside,
    "kinds": recovery.kinds,
    "panels": regional.panels,
    "outside_panels": regional.outside,
    "regional_growth": regional.growth,
    "drift": change.drift,
    "refresh": change.refresh,
    "returns": accuracy.returns,
    "holdout": accuracy.holdout,
    "value": accuracy.value,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the outside files")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}, or page; default all")
    arguments = parser.parse_args()
    threadpoolctl.threadpool_limits(1)
    for name in arguments.parts or PARTS:
        if name != "page" and (table := PARTS[name](arguments.data)) is not None:
            writing.write_csv(page.result_file(name), table)
            print(table.to_string(), flush=True)
    page.write()


main()
