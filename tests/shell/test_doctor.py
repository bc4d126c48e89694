"""What `doctor` finds out about the sandbox, and the profile for macOS."""

import asyncio
import os
from pathlib import Path

import pytest
from user import write

from agent_cli.loading.built_in import load_settings
from agent_cli.shell.proof import prove_sandbox, try_tools
from agent_cli.shell.sandbox import advice, seatbelt
from agent_cli.shell.sandbox.policy import Openness, Policy
from agent_cli.shell.sandbox.supervisor.orders import Orders

pytestmark = pytest.mark.posix


def put_on_path(folder, name, script, monkeypatch):
    write(folder, {name: f"#!/bin/sh\n{script}\n"})
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")


def test_the_proof_fails_when_the_sandbox_leaks(sandbox, ws, monkeypatch):
    def verdicts():
        return [ok for ok, _detail in asyncio.run(prove_sandbox(load_settings(ws, sandbox=sandbox, allow=["network"])))]

    assert verdicts() == [True] * 4
    monkeypatch.setattr("agent_cli.shell.sandbox.sandbox.Sandbox.orders", lambda self, line, policy: Orders(line))
    assert verdicts() == [False] * 4


def test_a_tool_that_the_sandbox_breaks_is_named(sandbox, user, ws, monkeypatch):
    write(user.home, {"sdk/settings": ""})
    put_on_path(user.home / "bin", "go", "cat ~/sdk/settings", monkeypatch)
    put_on_path(user.home / "bin", "cargo", "exit 1", monkeypatch)
    (_ok, working), *failures = asyncio.run(try_tools(load_settings(ws, sandbox=sandbox)))
    assert "git" in working
    assert [detail.split()[0] for _ok, detail in failures] == ["go"]
    assert len(asyncio.run(try_tools(load_settings(ws, sandbox=sandbox, readable=["~/sdk"])))) == 1


def test_bubblewraps_own_error_is_shown(user, bubblewrap, tmp_path, monkeypatch):
    failure = "bwrap: setting up uid map: Permission denied"
    put_on_path(tmp_path / "bin", "bwrap", f"echo '{failure}' >&2; exit 1", monkeypatch)
    shown = user.cli("doctor", "--base-url", "nonsense").stdout
    assert f"cannot start: {failure}" in shown
    assert "not installed" not in shown


@pytest.mark.parametrize(
    ("machine", "cure"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "apparmor_parser -r"),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, "sysctl -w kernel.unprivileged_userns_clone=1"),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, "sysctl -w user.max_user_namespaces="),
        ({".dockerenv": "", "proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"}, "seccomp=unconfined"),
        ({}, "dmesg"),
    ],
)
def test_the_cure_fits_the_machine(machine, cure, ws, monkeypatch):
    write(ws, machine)
    monkeypatch.setattr(advice, "MACHINE", ws)
    assert cure in advice.about_bubblewrap("bwrap: no")


def test_the_seatbelt_profile_denies_by_default_and_keeps_paths_out_of_its_text():
    root = Path('/a")(allow default)')
    policy = Policy(root=root, temporary=root, places={root: Openness.WRITE}, proxy_port=81)
    _flag, profile, *parameters = seatbelt.arguments(policy)
    assert profile.startswith("(version 1)\n(deny default)")
    assert "allow default" not in profile
    assert f"-DP0={root}" in parameters
    about_addresses = [line for line in profile.splitlines() if " ip" in line and "ipc" not in line]
    assert about_addresses == ['(allow network-outbound (remote ip "localhost:81"))']


def test_seatbelt_opens_what_ordinary_tools_need(monkeypatch):
    folder = "/private/var/folders/ab/cd/T"
    monkeypatch.setattr(seatbelt.tempfile, "gettempdir", lambda: folder)
    _flag, profile, *parameters = seatbelt.arguments(Policy(root=Path("/a"), temporary=Path("/a"), proxy_port=81))
    assert f"-DP0={os.path.realpath(folder)}" in parameters
    for name in ("FSEvents", "configd", "SecurityServer", "kern.grade_cputype"):
        assert name in profile
