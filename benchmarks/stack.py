"""The programs under measurement: a control plane, Postgres and kubeplan, each ended when its block is left."""

import http.client
import json
import os
import secrets
import sqlite3
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

SCRIPTS = Path(__file__).resolve().parent.parent / "scripts"
Json = dict[str, Any]


class Failure(Exception):
    """A contender gave a wrong answer, so its time means nothing."""


def ensure(holds: bool, otherwise: object) -> None:
    if not holds:
        raise Failure(str(otherwise)[:1000])


@cache
def tool(name: str) -> str:
    return subprocess.check_output([SCRIPTS / "tool", name], text=True).strip()


@contextmanager
def script(name: str) -> Iterator[str]:
    """Runs scripts/control-plane or scripts/postgres, and gives the line that it prints when ready."""
    with subprocess.Popen([SCRIPTS / name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline().strip()
        ensure(line != "", f"scripts/{name} failed")
        yield line


class Cluster:
    def __init__(self, kubeconfig: str) -> None:
        self.kubeconfig = Path(kubeconfig)
        self.home = self.kubeconfig.parent
        config = json.loads(self.kubeconfig.read_text())
        self.port = urlsplit(config["clusters"][0]["cluster"]["server"]).port
        self.certificates = config["clusters"][0]["cluster"]["certificate-authority"]
        self.tls = ssl.create_default_context(cafile=self.certificates)
        self.token = config["users"][0]["user"]["token"]
        self.plurals: dict[str, dict[str, Json]] = {}

    def get(self, path: str) -> Json:
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            return json.load(connection.getresponse())

    def collection(self, manifest: Json) -> str:
        """The path under which the API server lists this object."""
        version = manifest["apiVersion"]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if root not in self.plurals:
            resources = self.get(root)["resources"]
            self.plurals[root] = {each["kind"]: each for each in resources if "/" not in each["name"]}
        resource = self.plurals[root][manifest["kind"]]
        if resource["namespaced"]:
            root += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
        return f"{root}/{resource['name']}"

    def kubectl(self, *args: str, code: int = 0) -> str:
        command = [tool("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.home}/cache", *args]
        done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
        ensure(done.returncode == code, f"kubectl {args[0]} exited with {done.returncode}: {done.stderr}")
        return done.stdout


class Client:
    """One kept-alive connection to kubeplan."""

    def __init__(self, port: int, token: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.token = token
        self.used = time.monotonic()

    def send(self, method: str, path: str, body: bytes | None = None, **headers: str) -> tuple[float, int, bytes]:
        """The seconds until the reply's last byte, its status and its body."""
        if time.monotonic() - self.used > 5:
            self.connection.close()  # The service may have closed it by now.
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        started = time.perf_counter()
        self.connection.request(method, f"/api/v1{path}", body, {"Authorization": f"Bearer {self.token}", **headers})
        reply = self.connection.getresponse()
        content = reply.read()
        self.used = time.monotonic()
        return time.perf_counter() - started, reply.status, content

    def call(self, method: str, path: str, body: Json | bytes | None = None, **headers: str) -> tuple[float, Json]:
        if isinstance(body, dict):
            body, headers["content_type"] = json.dumps(body).encode(), "application/json"
        seconds, status, content = self.send(method, path, body, **headers)
        ensure(status < 300, f"{method} {path}: {status} {content!r}")
        return seconds, json.loads(content)


class Service:
    def __init__(self, process: subprocess.Popen[str], admin: str, data: Path, database_url: str) -> None:
        self.pid, self.data, self.database_url = process.pid, data, database_url
        line = process.stdout.readline()
        ensure("is listening on" in line, f"kubeplan did not start: {(data / 'log').read_text()}")
        self.port = int(line.rsplit(":", 1)[1])
        self.admin = Client(self.port, admin)
        self.author = self.client("author")

    def client(self, name: str) -> Client:
        return Client(self.port, self.admin.call("POST", "/tokens", {"name": name, "roles": ["planner"]})[1]["token"])

    def plan(self, manifests: bytes, options: str = "", **expected: int) -> tuple[float, Json]:
        """Times the whole POST, and checks the plan's summary."""
        seconds, plan = self.author.call("POST", f"/plans?{options}", manifests)
        errors = [each["error"] for each in plan["objects"] if each["error"]]
        ensure(not errors and expected.items() <= plan["summary"].items(), (plan["summary"], errors[:1]))
        return seconds, plan

    def carry_out(self, plan: Json) -> float:
        """Approves, then times the execution."""
        self.admin.call("POST", f"/plans/{plan['id']}/approvals", {"digest": plan["digest"]})
        seconds, execution = self.admin.call("POST", f"/plans/{plan['id']}/executions", prefer="wait=300")
        ensure(execution["state"] == "succeeded", execution)
        return seconds

    def sql(self, statement: str) -> None:
        if self.database_url:
            subprocess.run([tool("psql"), "--quiet", "--no-psqlrc", "-c", statement, self.database_url], check=True)
        else:
            with closing(sqlite3.connect(self.data / "kubeplan.db")) as database:
                database.executescript(statement)

    def memory(self, field: str = "VmRSS") -> float:
        """Resident MiB: now, or with VmHWM the most so far."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


@contextmanager
def service(cluster: Cluster, database: str = "SQLite", config: Json | None = None) -> Iterator[Service]:
    """A fresh kubeplan with its default settings or this configuration, on an empty database."""
    with tempfile.TemporaryDirectory() as data, open(f"{data}/log", "w") as log, _database_url(database) as url:
        admin = secrets.token_hex(24)
        env = {"KUBECONFIG": str(cluster.kubeconfig), "KUBEPLAN_ADMIN_TOKEN": admin}
        if url:
            env |= {"KUBEPLAN_DATABASE_URL": url, "KUBEPLAN_ENCRYPTION_KEY": secrets.token_hex(21) + "A="}
        command = [os.environ["KUBEPLAN_BIN"], "serve", "--listen", "127.0.0.1:0", "--data-dir", data]
        if config:
            Path(data, "config.yaml").write_text(json.dumps(config))
            command += ["--config", f"{data}/config.yaml"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                yield Service(process, admin, Path(data), url)
            finally:
                process.kill()


@contextmanager
def _database_url(database: str) -> Iterator[str]:
    if database == "Postgres":
        with script("postgres") as url:
            yield url
    else:
        yield ""
