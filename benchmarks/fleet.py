"""One command that plans many targets, each far away, against the same command for one."""

import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

import floor
from distance import far_away
from speed import Bench
from stack import Json, Service, ensure, service
from workload import Revision, applications

OBJECTS = 20


def _plan(kubeplan: Service, file: Path, targets: int) -> float:
    """Times the whole command, as a CI job runs it, and checks its answer."""
    env = {"KUBEPLAN_URL": f"http://127.0.0.1:{kubeplan.port}", "KUBEPLAN_TOKEN": kubeplan.author.token}
    command = [os.environ["KUBEPLAN_BIN"], "rollout", "plan", "-f", str(file)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    seconds = time.perf_counter() - started
    ensure(done.returncode == 0, done.stderr)
    members = kubeplan.author.call("GET", "/rollouts?limit=1")[1]["items"][0]["stages"][0]["members"]
    counts = [(member["summary"]["patch"], member["summary"]["unchanged"]) for member in members]
    ensure(counts == [(1, OBJECTS - 1)] * targets, counts)
    return seconds


def _install(bench: Bench, kubeplan: Service, name: str) -> list[Json]:
    """Installs a target's objects, and gives the next release of them."""
    manifests = applications(OBJECTS, name)
    file = bench.cluster.home / f"{name}.yaml"
    bench.cluster.kubectl("create", "namespace", name)
    kubeplan.carry_out(kubeplan.plan(Revision(manifests, file).text, f"cluster={name}&set=shop", create=OBJECTS)[1])
    manifests[0]["data"]["RELEASE"] = "1"
    return Revision(manifests, file).manifests


def fleet(bench: Bench) -> None:
    names = [f"fleet-{number:02}" for number in range(bench.scaled(30))]
    config = {"clusters": [{"name": name, "namespace": name} for name in names]}
    with far_away(bench.cluster) as far, service(far, config=config) as kubeplan:
        manifests = [manifest for name in names for manifest in _install(bench, kubeplan, name)]
        contenders = {}
        for label, chosen in (("kubeplan, all targets", names), ("kubeplan, one target", names[:1])):
            file = bench.cluster.home / f"{label}.json"
            apps = [{"name": "shop", "files": "$CLUSTER.yaml"}]
            file.write_text(json.dumps({"stages": [{"name": "all", "clusters": chosen}], "apps": apps}))
            contenders[label] = partial(_plan, kubeplan, file, len(chosen))
            contenders[label]()  # Opens the connections.
        for way in (floor.lists, floor.gets):
            contenders[f"floor with {way.__name__}, with no delay"] = bench.floor(bench.cluster, manifests, way)
        name = f"{len(names)} targets of {OBJECTS} objects, 50 ms away"
        everywhere, once, *floors = bench.report.race(name, contenders, bench.rounds).values()
    # The targets share one API server. Where that needs longer than four single plans, it is the bound.
    least = min(floors)
    if 1.3 * least > 4 * once:
        bench.report.at_most(f"rollout plan, {name}, against the floor", 1.3, everywhere, least)
    else:
        bench.report.at_most(f"rollout plan, {name}, against one target", 4, everywhere, once)
