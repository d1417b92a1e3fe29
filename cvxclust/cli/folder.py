"""A command's output folder: it gets all of a run's files or none, and loses nobody else's."""

from __future__ import annotations

import errno
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from os.path import lexists
from pathlib import Path
from typing import NamedTuple

import typer

from cvxclust.base.errors import InputError
from cvxclust.base.locks import file_lock

MANIFEST = ".cvxclust-files"  # A line for each file of ours: its name, command and standing.
LOCK = ".cvxclust.lock"
ASIDE = "uncertified"  # The subfolder for a result that may not replace a certified one.
NOT_CERTIFIED = 4  # The exit code.
_SCRATCH = ".cvxclust-run-"


class Origin(NamedTuple):
    command: str = ""
    standing: str = "certified"


@dataclass
class Output:
    """The results of one run of ``command``.

    Attributes:
        names: Every file or subfolder that the command may write, its main table first. Earlier
            results under those names go, so that the folder never mixes two runs.
        inputs: Never replaced. Nor is a file that cvxclust did not write.
        certified: Set it to False while drafting, if the solve's certificate failed.
    """

    command: str
    out: Path
    names: Sequence[str]
    inputs: Sequence[Path | None] = ()
    certified: bool = True
    _prefix: str = ""

    @property
    def place(self) -> Path:
        """Where the files went."""
        return self.out / self._prefix

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files move into ``out`` if the block succeeds.

        Enter this before the work, so that a refusal comes at once.
        """
        nearest = next(one for one in (self.out, *self.out.absolute().parents) if lexists(one))
        if not nearest.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, "Not a folder", str(nearest))
        self._check(_read_manifest(self.out), [n for n in self.names if (self.out / n).is_file()])
        for folder in {nearest, self.out.absolute().parent}:
            _remove_abandoned(folder)
        with _scratch(nearest) as (scratch, can_lock):
            yield scratch / "new"
            self.out.mkdir(parents=True, exist_ok=True)
            with file_lock(self.out / LOCK, wait=60) if can_lock else nullcontext(True) as taken:
                if not taken:
                    raise InputError(f"Another command is writing to {self.out}. Change --out.")
                self._publish(scratch)

    def finish(self) -> None:
        """End the command, with exit code 4 if its solve was not certified."""
        if not self.certified:
            kept = f" The certified result in {self.out} is kept." if self._prefix else ""
            print(f"The solve was not certified.{kept}", file=sys.stderr)
            raise typer.Exit(NOT_CERTIFIED)

    def _earlier(self, manifest: dict[str, Origin]) -> list[str]:
        """The files of ours that this run supersedes."""
        roots = [f"{ASIDE}/{name}" for name in self.names]
        roots += [] if self._prefix else self.names
        return [name for name in manifest if any(Path(name).is_relative_to(r) for r in roots)]

    def _check(self, manifest: dict[str, Origin], targets: Iterable[str]) -> None:
        sources = [path for path in self.inputs if path and path.exists()]
        for name in sorted({*targets, *self._earlier(manifest)}):
            if not (target := self.out / name).exists():
                continue
            if any(target.samefile(source) for source in sources):
                raise InputError(f"{target} is an input, and would be replaced. Change --out.")
            if name not in manifest or not target.is_file():
                raise InputError(f"{target} was not written by cvxclust. Move it, or change --out.")
            # Two commands with one main table give the same kind of result.
            author, main = manifest[name].command, manifest.get(self.names[0])
            if author != self.command and not (main and main.command == author):
                author = author or "another command"
                raise InputError(f"{self.out} holds the results of {author}. Change --out.")

    def _publish(self, scratch: Path) -> None:
        manifest = _read_manifest(self.out)  # Another command may have ended meanwhile.
        present = [n for n in self.names if n in manifest and (self.out / n).exists()]
        if not self.certified and any(manifest[n].standing == "certified" for n in present):
            self._prefix = f"{ASIDE}/"
        new = {
            self._prefix + path.relative_to(scratch / "new").as_posix(): path
            for path in sorted((scratch / "new").rglob("*"))
            if path.is_file()
        }
        self._check(manifest, new)
        earlier = self._earlier(manifest)
        origin = Origin(self.command, "certified" if self.certified else "uncertified")
        during = manifest | dict.fromkeys(new, origin)
        after = {name: one for name, one in during.items() if name in new or name not in earlier}
        # Every old file leaves before a new one comes, so not even a kill can mix two runs.
        old = [self.out / name for name in earlier if (self.out / name).exists()]
        moves = [(path, scratch / f"old-{number}") for number, path in enumerate(old)]
        moves += [(path, self.out / name) for name, path in new.items()]
        with _uninterrupted():
            _write_manifest(during, scratch, self.out)
            try:
                _move_all(moves)
            except OSError:
                _write_manifest(manifest, scratch, self.out)
                raise
            _write_manifest(after, scratch, self.out)
            for folder in sorted({path.parent for path in old} - {self.out}, reverse=True):
                with suppress(OSError):  # Only an empty one goes.
                    folder.rmdir()


def optional_folder(
    command: str, out: Path | None, names: Sequence[str], inputs: Sequence[Path | None] = ()
) -> AbstractContextManager[Path | None]:
    """``Output.draft``, for a command whose ``--out`` may be left out."""
    return Output(command, out, names, inputs).draft() if out else nullcontext()


def _read_manifest(out: Path) -> dict[str, Origin]:
    if not (out / MANIFEST).is_file():
        return {}
    text = (out / MANIFEST).read_text("utf-8", errors="replace")
    lines = [line.split("\t") for line in text.splitlines()]
    return {name: Origin(*rest[:2]) for name, *rest in lines if ".." not in Path(name).parts}


def _write_manifest(manifest: dict[str, Origin], scratch: Path, out: Path) -> None:
    lines = ["\t".join([name, *origin]) + "\n" for name, origin in sorted(manifest.items())]
    (scratch / MANIFEST).write_text("".join(lines), "utf-8")
    (scratch / MANIFEST).replace(out / MANIFEST)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """If one fails, as it does on Windows for a file that is open, the others are undone."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


@contextmanager
def _scratch(parent: Path) -> Iterator[tuple[Path, bool]]:
    """A folder that stays locked while its command lives, and whether locks work there."""
    try:
        temporary = tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent)
    except OSError as error:
        raise InputError(f"Cannot write in {parent}: {error.strerror}. Change --out.") from None
    with temporary as name, ExitStack() as held:
        can_lock = False
        with suppress(OSError):  # Some clusters' file systems have no locks.
            can_lock = held.enter_context(file_lock(Path(name, LOCK)))
        Path(name, "new").mkdir()  # After the lock, so a folder with this and no lock is dead.
        yield Path(name), can_lock


def _remove_abandoned(parent: Path) -> None:
    """A killed command leaves its scratch folder, with people's ids in it."""
    with suppress(OSError):
        for draft in list(parent.glob(f"{_SCRATCH}*/new")):
            with file_lock(draft.parent / LOCK) as abandoned:
                pass
            if abandoned:
                shutil.rmtree(draft.parent, ignore_errors=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    stops = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    with ExitStack() as restore:
        for stop in stops:
            restore.callback(signal.signal, stop, signal.signal(stop, signal.SIG_IGN))
        yield
