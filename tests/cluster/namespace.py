"""Runs a command where Ray cannot leave loopback.

Whatever it is told, Ray looks up public addresses and listens on every interface. So it is only
ever started in a network namespace that has loopback alone, and dies with it.
"""

import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

import platformdirs

ROOT = Path(__file__).parents[2]
_UNSHARE = ["unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"]
_ENTER = [*_UNSHARE, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def obstacle():
    """Why this user cannot make such a namespace, if that is so."""
    try:
        tried = subprocess.run([*_ENTER, "true"], capture_output=True, env={"PATH": _PATH})
    except OSError as error:
        return str(error)
    return tried.stderr.decode().strip() if tried.returncode else None


def run_isolated(command, **options):
    # Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        # With this file Ray does not ask which cloud it is in.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        cache = os.environ.get("TICKSTATE_CACHE_DIR") or platformdirs.user_cache_dir("tickstate")
        environment = {
            "PATH": _PATH,
            "CI": os.environ.get("CI", ""),
            "HOME": home,
            "RAY_TMPDIR": home,
            "TICKSTATE_CACHE_DIR": cache,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        return subprocess.run([*_ENTER, *map(str, command)], env=environment, cwd=ROOT, **options)


def is_isolated():
    has_home = Path("~/ray_bootstrap_config.yaml").expanduser().exists()
    return has_home and [name for _, name in socket.if_nameindex()] == ["lo"]


class TwoNodes:
    """A head and a second node, with one CPU each. It finds a lost node in about 5 s."""

    def __enter__(self):
        assert is_isolated(), "Ray may only be started through run_isolated"
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        checks = {"period_ms": 500, "timeout_ms": 2000, "failure_threshold": 3}
        config = {f"health_check_{key}": value for key, value in checks.items()}
        head = node | {"include_dashboard": False, "_system_config": config}
        self._cluster = Cluster(initialize_head=True, head_node_args=head)
        self.address = self._cluster.address
        second = self._cluster.add_node(**node)
        self.second_pid = second.all_processes["raylet"][0].process.pid
        return self

    def __exit__(self, *error):
        self._cluster.shutdown()
