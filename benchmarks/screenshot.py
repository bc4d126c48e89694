"""Runs the chat on a copy of sandbox/ with scripted replies, and draws the terminal: screenshot.py en|zh FILE.png

It needs Pillow, fontconfig, DejaVu Sans Mono and, for Chinese, Noto Sans CJK.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from common import PROGRAM, SCRATCH, options
from PIL import Image, ImageDraw, ImageFont
from server import ModelServer, action, answer
from terminal import Terminal

WORDS = {
    "en": ("The tests fail. Find the bug and fix it.", "The total adds where it should multiply.", "steps: ",
           "Fixed `total` in **shop.py**: it added price and quantity. Both tests pass now."),
    "zh": ("测试没有通过，请找出原因并修复。", "总价应该相乘，这里却相加了。", " 步 · ",
           "已修复 **shop.py** 中的 `total`：它把单价和数量相加了。现在两个测试都通过。"),
}  # fmt: skip
COLOURS = {"red": "#f47067", "green": "#57ab5a", "brown": "#c69026", "cyan": "#39c5cf", "magenta": "#b083f0"}
WIDTH, HEIGHT, MARGIN = 12, 26, 20


def font(name: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(subprocess.check_output(["fc-match", "-f", "%{file}", name], text=True), 20)


def main() -> None:
    request, thought, ending, reply = WORDS[sys.argv[1]]
    server, project = ModelServer(), shutil.copytree(Path(__file__).parent.parent / "sandbox", SCRATCH / "shop")
    tests = action("RUN_COMMAND", command="python3 -m unittest")
    edit = action("EDIT_FILE", path="shop.py", old="price + quantity", new="price * quantity")
    server.will(tests, action("READ_FILE", path="shop.py"), f"<thought>{thought}</thought>{edit}", tests, answer(reply))
    environment = {
        "LANG": f"{sys.argv[1]}.UTF-8",
        "HOME": str(SCRATCH),
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
    }
    terminal = Terminal([PROGRAM, *options(server, project)], rows=60, columns=84, env=environment)
    terminal.wait("/help")
    terminal.send(request, ending)
    terminal.wait(lambda: terminal.cursor_row == ">")
    terminal.read(0.3)
    screen = terminal.screen
    terminal.close()

    rows = screen.cursor.y + 2
    image = Image.new("RGB", (screen.columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), "#1c2128")
    pen, plain, bold, wide = (
        ImageDraw.Draw(image),
        font("DejaVu Sans Mono"),
        font("DejaVu Sans Mono:bold"),
        font("Noto Sans CJK SC"),
    )
    for y in range(rows):
        for x in range(screen.columns):
            cell = screen.buffer[y][x]
            colour = COLOURS.get(cell.fg, "#768390" if cell.blink else "#cdd9e5")
            face = wide if cell.data >= "\u2e80" else bold if cell.bold else plain
            pen.text((MARGIN + x * WIDTH, MARGIN + y * HEIGHT + 20), cell.data, colour, face, anchor="ls")
    image.quantize(64).save(sys.argv[2], optimize=True)


if __name__ == "__main__":
    main()
