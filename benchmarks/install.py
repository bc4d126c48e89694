"""How much room a plain install takes: install.py [SOURCE_FOLDER]"""

import subprocess
import sys
from pathlib import Path

from common import folder


def mebibytes(root: Path) -> float:
    """On the disk, as `du` counts it."""
    return sum(path.lstat().st_blocks for path in root.rglob("*")) * 512 / (1 << 20)


def main() -> None:
    source = sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent
    environment = folder("venv")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    empty = mebibytes(environment)
    subprocess.run([environment / "bin/pip", "install", "-q", source], check=True)
    whole = mebibytes(environment)
    print(f"the install adds {whole - empty:.0f} MiB to a virtual environment, which then takes {whole:.0f} MiB")
    (packages,) = environment.glob("lib/*/site-packages")
    for package in sorted(packages.iterdir(), key=mebibytes, reverse=True)[:12]:
        print(f"{mebibytes(package):6.1f} MiB  {package.name}")


if __name__ == "__main__":
    main()
