"""Run a command in the project's own environment, setting that up first if need be.

python3 run.py cvxclust demo
python3 run.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LOCK = ROOT / "requirements.lock"


def set_up() -> None:
    """Install the locked packages and this checkout, unless they are there already."""
    wanted = hashlib.sha256(LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / "installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}. This takes a minute or two, once.", file=sys.stderr)
    if Path(sys.prefix) != ENVIRONMENT:  # A running interpreter cannot be written over.
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--no-deps"]
    if subprocess.call([*pip, "--requirement", LOCK, "--editable", ROOT]):
        sys.exit("The packages could not be installed: see pip's message above.")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cvxclust needs Python 3.11 or later.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    try:
        if os.name == "nt":  # Windows has no true exec.
            sys.exit(subprocess.call(sys.argv[1:], shell=True))
        os.execvp(sys.argv[1], sys.argv[1:])
    except FileNotFoundError:
        sys.exit(f"No such command: {sys.argv[1]}")


if __name__ == "__main__":
    main()
