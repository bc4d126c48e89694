"""Why bubblewrap is not in use on this machine, and the command that mends it."""

import os
import shlex
import shutil
from pathlib import Path

from ...core.i18n import _
from ...core.text import one_line

MACHINE = Path("/")
_INSTALLERS = {
    "apt": "sudo apt install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap",
}
_MARKS_OF_A_CONTAINER = (".dockerenv", "run/.containerenv")
_CONTAINER_OPTIONS = " ".join(
    f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths")
)
# Each kernel setting that forbids user namespaces when it is 0, with a value that allows them.
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}


def about_bubblewrap(error: str) -> str:
    """`error` is what bubblewrap said when it was tried, and empty if it is not installed."""
    if not error:
        fitting = (line for program, line in _INSTALLERS.items() if shutil.which(program))
        command = next(fitting, _INSTALLERS["apt"])
        return _("bubblewrap is not installed. Run: {command}", command=command)
    problem = _("bubblewrap is installed, but cannot start: {error}", error=one_line(error, 200))
    return f"{problem}\n{_cure()}"


def _cure() -> str:
    if any((MACHINE / mark).exists() for mark in _MARKS_OF_A_CONTAINER):
        return _(
            "The container forbids it."
            " These options allow it, and make the container itself weaker: {options}",
            options=_CONTAINER_OPTIONS,
        )
    for name, value in _SWITCHES.items():
        if _kernel_setting(name) == "0":
            return _(
                "User namespaces are turned off. Run: {command}",
                command=f"sudo sysctl -w {name}={value}",
            )
    if _kernel_setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return _("AppArmor denies it user namespaces. Run: {command}", command=_apparmor_command())
    return _("The kernel's log may say why. Run: {command}", command="sudo dmesg | tail")


def _apparmor_command() -> str:
    program = os.path.realpath(shutil.which("bwrap") or "/usr/bin/bwrap")
    profile = shlex.quote(
        f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}"
    )
    file = "/etc/apparmor.d/bwrap"
    return f"echo {profile} | sudo tee {file} && sudo apparmor_parser -r {file}"


def _kernel_setting(name: str) -> str:
    try:
        return MACHINE.joinpath("proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return ""
