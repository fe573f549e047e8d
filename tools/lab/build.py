"""Where the Makefile puts what the lab runs."""

import os
from pathlib import Path

from tools.lab.errors import LabError

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LEVEE_BUILD", ROOT / "build")).resolve()


def built(name: str) -> Path:
    return _existing(BUILD / name, "make lab")


def unpacked(name: str) -> Path:
    """A file of a Debian package that tools/install-deps.sh unpacks and does not install."""
    return _existing(BUILD / "unpacked" / name, "make deps")


def _existing(path: Path, remedy: str) -> Path:
    if not path.exists():
        raise LabError(f"{path} is missing: run `{remedy}`")
    return path
