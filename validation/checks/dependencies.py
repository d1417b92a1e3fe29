"""Check what the project says of its dependencies. Needs uv (pip install uv) and a registry.

    python -m validation.checks.dependencies wheels    the lock has every wheel, on each system
    python -m validation.checks.dependencies floors    the tests pass at every lower bound

Arguments after "floors" go to pytest.
"""

import subprocess
import sys
import tempfile
from os import environ, name
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SYSTEMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
PYTHONS = ("3.11", "3.13")
WHEELS_ONLY = ("--quiet", "--only-binary", ":all:")


def wheels(scratch: Path) -> int:
    missing = 0
    for system in SYSTEMS:
        for python in PYTHONS:
            command = ["uv", "pip", "compile", *WHEELS_ONLY, ROOT / "requirements.lock"]
            command += ["--python-platform", system, "--python-version", python]
            settings = environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
            failed = subprocess.call(command, cwd=scratch, env=settings, stdout=subprocess.DEVNULL)
            print(f"{system}, Python {python}: {'FAILED' if failed else 'all wheels'}", flush=True)
            missing += bool(failed)
    return missing


def floors(scratch: Path, *tests: str) -> int:
    lowest = scratch / "lowest.txt"
    resolve = ["uv", "pip", "compile", *WHEELS_ONLY, ROOT / "pyproject.toml", "--extra", "dask"]
    resolve += ["--resolution", "lowest-direct", "--python", sys.executable, "-o", lowest]
    subprocess.run(resolve, check=True)
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, scratch / "env"], check=True)
    python = scratch / "env" / ("Scripts" if name == "nt" else "bin") / "python"
    install = ["uv", "pip", "install", "--quiet", "--python", python, "-r", lowest, "-e", ROOT]
    subprocess.run([*install, "pytest", "hypothesis", "openpyxl", "grimp"], check=True)
    # Old releases warn of each other's deprecations, which are not ours.
    quiet = ["-W", "ignore::DeprecationWarning"]
    return subprocess.call([python, "-m", "pytest", "-q", *quiet, *tests], cwd=ROOT)


if __name__ == "__main__":
    check = {"wheels": wheels, "floors": floors}.get(sys.argv[1] if sys.argv[1:] else "")
    if check is None:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(check(Path(folder), *sys.argv[2:]))
