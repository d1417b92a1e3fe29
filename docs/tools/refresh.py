"""Run the manual's pages, and rewrite the output and the figures that they show.

    python3 run.py python docs/tools/refresh.py [PAGE ...]

A block of Python has its output rewritten if a block that opens with ```text title="Output"
follows it. A picture that a page saves, and also shows, is copied to where the page links to it.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = '```text title="Output"\n'
BODY = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(rf"^```python\n({BODY})```\n(\n{OUTPUT}{BODY}```\n)?", re.MULTILINE)


def refresh(page: Path) -> None:
    namespace = {"__name__": "__main__"}

    def with_new_output(example: re.Match[str]) -> str:
        code, old_output = example.groups()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, page.name, "exec"), namespace)
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"```python\n{code}```\n\n{OUTPUT}{lines}```\n" if old_output else example[0]

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        text = EXAMPLE.sub(with_new_output, page.read_text("utf-8"))
        for link in re.findall(r"!\[[^\]]*\]\(([^)]+)\)", text):
            if (saved := Path(Path(link).name)).exists():
                shutil.copyfile(saved, page.parent / link)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    everything = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for page in [Path(name).resolve() for name in sys.argv[1:]] or everything:
        if OUTPUT in page.read_text("utf-8"):
            refresh(page)
