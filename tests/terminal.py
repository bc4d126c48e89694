"""The program in a real pty, read through a terminal emulator."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import pyte


class Emulator(pyte.Screen):
    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrollback = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def select_graphic_rendition(self, *codes, **options):
        # pyte has no "dim"; its "blink", which the program never uses, stands in.
        super().select_graphic_rendition(*(5 if code == 2 else code for code in codes), **options)

    def row(self, y):
        return "".join(self.buffer[y][x].data for x in range(self.columns)).rstrip()


class Terminal:
    def __init__(self, command, rows=30, columns=100, env=None):
        self.screen, self.raw = Emulator(columns, rows), b""
        self._stream = pyte.ByteStream(self.screen)
        self._near, self._far = pty.openpty()
        self.resize(rows, columns)
        self.process = subprocess.Popen(
            command, stdin=self._far, stdout=self._far, stderr=self._far, start_new_session=True,
            env=os.environ | {"TERM": "xterm-256color"} | (env or {}),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )  # fmt: skip

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._near, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    @property
    def text(self):
        return "\n".join([*self.screen.scrollback, *map(self.screen.row, range(self.screen.lines))])

    @property
    def cursor_row(self):
        return self.screen.row(self.screen.cursor.y)

    @property
    def in_order(self):
        flags = termios.tcgetattr(self._far)[3]
        return bool(flags & termios.ECHO and flags & termios.ICANON) and not self.screen.cursor.hidden

    def type(self, keys):
        os.write(self._near, keys.encode())

    def read(self, seconds=0.02):
        while select.select([self._near], [], [], seconds)[0]:
            with contextlib.suppress(OSError):
                self.raw += (data := os.read(self._near, 1 << 16))
                self._stream.feed(data)
            seconds = 0

    def wait(self, wanted, count=1):
        deadline = time.monotonic() + 40
        while not (wanted() if callable(wanted) else self.text.count(wanted) >= count):
            assert time.monotonic() < deadline, self.text
            self.read()

    def send(self, line, wanted, count=1):
        self.type(line + "\r")
        self.wait(wanted, count)

    def exit_code(self):
        self.wait(lambda: self.process.poll() is not None)
        self.read()
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._near)
        os.close(self._far)
