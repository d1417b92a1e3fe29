"""Install the package outside the checkout, from a wheel and from a git URL, and run the demo.

The second runs as in a container, where nothing but the output can be written.

python -m validation.checks.installs
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
DEMO = """
import sys, cvxclust.cli
assert cvxclust.__file__.startswith(sys.argv[1]), cvxclust.__file__
cvxclust.cli.main(["demo", "--out", "demo"])
"""


def run_demo(source: str, folder: Path, read_only: bool = False) -> None:
    """The dependencies come from this environment, and cvxclust from ``source`` alone."""
    site = folder / "site"
    subprocess.run(
        [*PIP, "install", "--no-deps", "--no-compile", "--target", site, source], check=True
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    if read_only:  # A file in place of a folder stops even root, as permissions would not.
        for package in {path.parent for path in site.rglob("*.py")}:
            (package / "__pycache__").touch()
        environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    subprocess.run([sys.executable, "-c", DEMO, site], cwd=folder, env=environment, check=True)
    assert (folder / "demo" / "report.html").is_file()


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", scratch, ROOT], check=True)
    (wheel,) = scratch.glob("*.whl")
    strays = [n for n in zipfile.ZipFile(wheel).namelist() if not n.startswith("cvxclust")]
    assert not strays, strays
    run_demo(str(wheel), scratch / "wheel")
    run_demo(f"git+{ROOT.as_uri()}", scratch / "git", read_only=True)
