"""The benchmark's entry point. scripts/bench runs it, and describes its arguments."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

import distance
import endurance
import fleet
import memory
import speed
from report import note
from stack import Cluster, Failure, script

ROWS = {
    row.__name__: row
    for row in (speed.plan, speed.upgrade, speed.reuse, speed.execute, distance.distant, fleet.fleet)
    + (speed.scale, endurance.idle, endurance.reads, endurance.load, memory.memory)
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", add_help=False)
    parser.add_argument("upgrade_folder", nargs="?", type=Path)
    parser.add_argument("--rows", type=lambda names: names.split(","), default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}; the rows are {', '.join(ROWS)}")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")
    if given.upgrade_folder and not all((given.upgrade_folder / name).is_dir() for name in ("before", "after")):
        parser.error(f"{given.upgrade_folder} must hold the folders before and after")
    return given


def conditions(bench: speed.Bench) -> str:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].split(": ")[1] if models else os.uname().machine
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    version = bench.cluster.get("/version")["gitVersion"]
    text = f"{len(os.sched_getaffinity(0))} cores of {processor}, {gibibytes:.0f} GiB, Kubernetes {version}."
    if bench.floor_runs:
        took, used = map(sum, zip(*bench.floor_runs, strict=True))
        text += f" The floor's client kept one core {used / took:.1%} busy."
    return text + " A quick run: the figures mean nothing." * bench.quick


def main() -> int:
    given, failed = arguments(), []
    # Leaves the `with` blocks, which end what they started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with script("control-plane") as kubeconfig:
        bench = speed.Bench(Cluster(kubeconfig), 1 if given.quick else given.rounds, given.quick, given.upgrade_folder)
        started = time.monotonic()
        for name in given.rows:
            note(f"{name}, after {time.monotonic() - started:.0f} s")
            try:
                ROWS[name](bench)
            except (Failure, OSError) as failure:
                failed.append(name)
                note(f"  FAILED: {failure}")
        print(f"{conditions(bench)}\n\n{bench.report}")
    if failed:
        note(f"These rows failed: {', '.join(failed)}")
    return len(failed)


if __name__ == "__main__":
    sys.exit(main())
