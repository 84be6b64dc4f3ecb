"""A first install on a cluster that is far away, where round trips count and processor time does not."""

import asyncio
import itertools
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from speed import Bench, timed
from stack import Cluster, ensure, service, tool
from workload import Revision, applications

ONE_WAY = 0.025


async def _forward(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    """Delays each piece by itself, as a long line does: the delays do not add up."""
    pieces: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, piece = await pieces.get()
            await asyncio.sleep(due - time.monotonic())
            if not piece:
                return target.close()
            target.write(piece)

    delivering = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while piece := await source.read(2**16):
            pieces.put_nowait((time.monotonic() + ONE_WAY, piece))
    pieces.put_nowait((time.monotonic() + ONE_WAY, b""))
    await delivering


@contextmanager
def far_away(cluster: Cluster) -> Iterator[Cluster]:
    """The same cluster, behind a relay on loopback."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", cluster.port)
        await asyncio.gather(_forward(reader, server_writer), _forward(server_reader, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    kubeconfig = cluster.home / "far-kubeconfig"
    kubeconfig.write_text(json.dumps(config))
    try:
        yield Cluster(str(kubeconfig))
    finally:
        loop.call_soon_threadsafe(server.close)


def _helm_install(cluster: Cluster, namespace: str, revision: Revision) -> float:
    chart = cluster.home / namespace
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: bench, version: 1.0.0}")
    (chart / "templates/all.yaml").write_bytes(revision.text)
    command = [tool("helm"), f"--kubeconfig={cluster.kubeconfig}", "install", "bench", str(chart), "-n", namespace]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, env={"PATH": os.environ["PATH"], "HOME": str(cluster.home)})
    ensure(done.returncode == 0, done.stderr)
    return time.perf_counter() - started


def distant(bench: Bench) -> None:
    size, numbers = bench.scaled(400), itertools.count()
    planning: list[float] = []

    def fresh() -> tuple[str, Revision]:
        namespace = f"distant-{next(numbers)}"
        bench.cluster.kubectl("create", "namespace", namespace)
        return namespace, Revision(applications(size, namespace), bench.cluster.home / f"{namespace}.yaml")

    with far_away(bench.cluster) as far, service(far) as kubeplan:

        def ours() -> float:
            seconds, plan = kubeplan.plan(fresh()[1].text, create=size)
            planning.append(seconds)
            return kubeplan.carry_out(plan)

        contenders = {
            "kubeplan, execution": ours,
            "kubectl apply --server-side": lambda: timed(far, "apply", "--server-side", "-f", str(fresh()[1].file)),
            "helm install": lambda: _helm_install(far, *fresh()),
        }
        # Fills the discovery caches.
        kubeplan.plan(fresh()[1].text)
        far.kubectl("api-resources")
        name = f"first install of {size} objects, 50 ms away"
        executing, *theirs = bench.report.race(name, contenders, bench.rounds).values()
    planned = bench.report.timing(name, "kubeplan, plan", planning)
    bench.report.faster(f"{name}, against the faster of kubectl and Helm", 5, executing, min(theirs))
    bench.report.at_most("the same against its own plan", 2.5, executing, planned)
