"""Runs one command, and ends all that it started when it ends or when agent-cli closes this script's stdin.

    python -I -S supervisor.py [input=FD | join=FD | landlock | network | read=PATH | write=PATH]... -- COMMAND...

It starts before every command, so it imports next to nothing, and nothing from its package.
"""

import os
import sys

assert sys.platform != "win32"

_KILL = 9
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE, _RESOLVE_UNIX = 1, 2, 4, 8, 1 << 14, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_MAKE_DEVICES = 1 << 6 | 1 << 11
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_IO_URING_SETUP = 425
# For each processor: its audit number, and the number of socket(2).
ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


def landlock_version() -> int:
    import ctypes

    known = sys.platform == "linux" and os.uname().machine in ARCHITECTURES
    return max(0, int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1))) if known else 0


def _confine(options: list[str]) -> None:
    import ctypes
    import struct

    libc = ctypes.CDLL(None, use_errno=True)

    def checked(result: int) -> int:
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result

    version = landlock_version()
    handled = (1 << 15) - 1 | (_RESOLVE_UNIX if version >= 9 else 0)
    # From version 6 on, signals and abstract sockets can be kept inside as well.
    attributes = struct.pack("QQQ", handled, 0, 3) if version >= 6 else struct.pack("Q", handled)
    ruleset = checked(libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0))
    wanted = {"read": _EXECUTE | _READ_FILE, "write": handled & ~_MAKE_DEVICES}
    rules = [(path, wanted[kind]) for kind, _, path in (option.partition("=") for option in options) if path]
    for path, rights in [("/", _READ_DIR), *rules]:
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        rights &= handled if os.path.isdir(path) else _FILE_RIGHTS
        if not os.path.islink(path):
            libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    checked(libc.prctl(38, 1, 0, 0, 0))  # no new privileges
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))  # and root gives up those that it has
    checked(libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)

    families = [_AF_NETLINK, _AF_UNIX] if version >= 9 else [_AF_NETLINK]
    if "network" in options:
        families += _AF_INET, _AF_INET6
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _socket_filter(families)))
    checked(libc.prctl(22, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(program)), 0, 0))


def _socket_filter(families: list[int]) -> list[tuple[int, int, int, int]]:
    """A seccomp program, because Landlock knows neither UDP nor addresses. Jumps count the steps to skip."""
    audit, socket = ARCHITECTURES[os.uname().machine]
    load, equal, at_least, finish, count = 0x20, 0x15, 0x35, 0x06, len(families)
    return [
        (load, 0, 0, 4),
        (equal, 0, count + 5, audit),
        (load, 0, 0, 0),
        (at_least, count + 3, 0, 0x40000000),  # the x32 calls
        (equal, count + 2, 0, _IO_URING_SETUP),  # it can open sockets too
        (equal, 0, count + 2, socket),
        (load, 0, 0, 16),
        *((equal, count - index, 0, family) for index, family in enumerate(families)),
        (finish, 0, 0, 0x50000 | 1),  # EPERM
        (finish, 0, 0, 0x7FFF0000),
    ]


def _descriptors(options: list[str], prefix: str) -> list[int]:
    return [int(option.removeprefix(prefix)) for option in options if option.startswith(prefix)]


def _join(namespaces: list[int]) -> None:
    for descriptor in namespaces:
        import ctypes

        if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        os.close(descriptor)


def _start(options: list[str], command: list[str]) -> None:
    import signal

    try:
        os.setsid()
        given = _descriptors(options, "input=")
        os.dup2(source := given[0] if given else os.open(os.devnull, os.O_RDONLY), 0)
        os.close(source)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        _join(_descriptors(options, "join="))
        if "landlock" in options:
            _confine(options)
        os.execv(command[0], command)
    except OSError as error:
        os.write(2, f"The command could not be started: {error}\n".encode())
    finally:
        os._exit(126)


def _kill(*processes: int) -> None:
    for process in processes:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.kill(process, _KILL)
        except OSError:
            pass


def _adopted() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as listing:
            return [int(word) for word in listing.read().split()]
    except OSError:
        return []


def main() -> None:
    import _thread

    divider = sys.argv.index("--")
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # daemons that leave the group become this process's children
    child = os.fork()
    if child == 0:
        _start(sys.argv[1:divider], sys.argv[divider + 1 :])

    def watch() -> None:
        os.read(0, 1)
        _kill(-child, child)

    _thread.start_new_thread(watch, ())
    while (ended := os.wait())[0] != child:
        pass
    _kill(-child)
    while orphans := _adopted():
        _kill(*orphans)
        os.wait()
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
