import json
import os
import re
import subprocess
import sys

from tests.support import ROOT, program
from tickstate import Engine
from tickstate.settings import load_settings

DEPLOY = ROOT / "deploy"
SECRETS = dict.fromkeys(("TICKSTATE_TOKEN", "MQTT_PASSWORD", "GRAFANA_PASSWORD"), "s" * 16)


def compose_config(secrets):
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "--env-file", os.devnull]
    environment = {"PATH": os.environ["PATH"]} | secrets
    return subprocess.run(
        [*command, "config", "--format", "json"], env=environment, capture_output=True, text=True
    )


def test_compose_is_valid_publishes_on_loopback_only_and_mounts_what_exists():
    done = compose_config(SECRETS)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}
    mounts = [
        v["source"] for service in services for v in service["volumes"] if v["type"] == "bind"
    ]
    assert [path for path in mounts if not os.path.exists(path)] == []


def test_compose_has_no_default_password():
    for name in SECRETS:
        assert name in compose_config({k: v for k, v in SECRETS.items() if k != name}).stderr


def test_the_settings_for_compose_load(monkeypatch):
    monkeypatch.setenv("MQTT_PASSWORD", "secret")
    assert "btc-quotes" in Engine(load_settings(DEPLOY / "settings/tickstate.toml")).channels


def test_the_systemd_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "tickstate.service"
    text = (DEPLOY / unit.name).read_text()
    unit.write_text(text.replace("/opt/tickstate/bin/tickstate", sys.executable))
    analyze = program("systemd-analyze")
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    report = subprocess.check_output([analyze, "security", "--offline=true", unit], text=True)
    assert float(re.search(r"exposure level for .*: ([\d.]+)", report)[1]) < 3
