"""Starting, waiting for and ending real processes."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
PATIENCE_SECONDS = 600
"""Generous, because only a failure ever waits this long."""

# `ray start --address` refuses to run on loopback, so the second node is built as Ray's own tests build one.
SECOND_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

Node(RayParams(gcs_address=sys.argv[1], num_cpus=1, object_store_memory=300 << 20, node_manager_port=0,
               min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=None,
               include_log_monitor=False, runtime_env_dir_name=sys.argv[2]), head=False)
print("joined", flush=True)
signal.pause()
"""


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url, token=""):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10),
    ):
        return True
    return False


def environment(**changes):
    """This interpreter's programs first, and the checkout importable. None removes a variable."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | changes
    return {name: str(value) for name, value in variables.items() if value is not None}


def start(command, log, cwd=None, **variables):
    with Path(log).open("ab") as file:
        options = {"stdout": file, "stderr": file, "cwd": cwd, "start_new_session": True}
        return psutil.Popen([str(word) for word in command], env=environment(**variables), **options)


def rayjam(*words, cwd=None, **variables):
    """Run the command to its end."""
    command = [sys.executable, "-m", "rayjam", *map(str, words)]
    options = {"capture_output": True, "text": True, "cwd": cwd, "timeout": PATIENCE_SECONDS}
    return subprocess.run(command, env=environment(**variables), **options)


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return living


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    wait_for(lambda: not alive(processes), "killed processes to end")


def listening(processes):
    """The (host, port) of each TCP listener."""
    found = set()
    for process in alive(processes):
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("tcp")
            found |= {
                (one.laddr.ip.removeprefix("::ffff:"), one.laddr.port)
                for one in sockets
                if one.status == "LISTEN"
            }
    return found


class Cluster:
    """Each node has a working directory of its own, so /proc/self/cwd is a path that they do not share."""

    def __init__(self, folder):
        self.folder, self.log, self.storage = folder, folder / "log", folder / "runs"
        self.token = secrets.token_hex(32)
        self.ports = {"RAY_PORT": free_port(), "DASHBOARD_PORT": free_port(), "MLFLOW_PORT": free_port()}
        self.address = f"127.0.0.1:{self.ports['RAY_PORT']}"
        self.dashboard = f"http://127.0.0.1:{self.ports['DASHBOARD_PORT']}"
        self.mlflow = f"http://127.0.0.1:{self.ports['MLFLOW_PORT']}"
        self.variables = {
            "RAY_AUTH_TOKEN": self.token,
            "RAY_enable_worker_prestart": 0,
            "MLFLOW_TRACKING_URI": None,
        }
        self.head = self.second = None

    def __enter__(self):
        # Ray gives its agents a fixed 15 s to start, which an overloaded machine can miss.
        for _ in range(2):
            with suppress(AssertionError):
                return self._start()
        return self._start()

    def _start(self):
        self.log.unlink(missing_ok=True)
        # A node counts as dead after 5 missed heartbeats, as by default, but they come each second.
        settings = {"RAYJAM_STATE": self.folder, "CPUS": 1, "RAY_health_check_period_ms": 1000}
        command = [ROOT / "cluster/node.sh", "head"]
        self.head = start(command, self.log, self.folder, **self.variables, **self.ports, **settings)
        try:
            self._wait(lambda: "Ray runtime started" in self.log.read_text(), self.head)
            self.add_second_node()
            self._wait(lambda: answers(f"{self.mlflow}/health"), self.head)
        except BaseException:
            self.__exit__()
            raise
        return self

    def add_second_node(self):
        home = self.folder / f"node-{secrets.token_hex(2)}"
        home.mkdir()
        command = [sys.executable, "-c", SECOND_NODE, self.address, home.name]
        self.second = start(command, home / "log", home, **self.variables)
        self._wait(lambda: "joined" in (home / "log").read_text(), self.second)

    def kill_second_node(self):
        kill(family(self.second))

    def _wait(self, condition, process):
        wait_for(lambda: condition() or process.poll() is not None, "a server to start")
        assert process.poll() is None, "\n".join(log.read_text() for log in self.folder.rglob("log"))

    def __exit__(self, *exception):
        kill([process for root in (self.second, self.head) if root for process in family(root)])


@contextmanager
def s3_server(log):
    port = free_port()
    server = start([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], log)
    try:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/moto-api/data.json"), "the S3 server")
        options = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        from pyarrow.fs import FileSystem

        FileSystem.from_uri(f"s3://results?{options}&allow_bucket_creation=true")[0].create_dir("results")
        yield lambda name: f"s3://results/{name}?{options}"
    finally:
        kill(family(server))
