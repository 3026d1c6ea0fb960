"""Write files whole or not at all: as drafts beside their targets, which are then renamed.

`replacing` does that for one file. `staged_results` is for a command's results, which appear all together or
not at all, and never over an input.
"""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from zlib import crc32

from kentroid.support.errors import InputError

#: Starts the name of a folder of drafts; the id of its process follows. Machines may share a folder.
DRAFTS = f".kentroid-{crc32(platform.node().encode()):08x}-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft of the same name, which replaces `path` in one step if the block succeeds."""
    with errors_naming(path):
        drafts = _draft_folder(path.parent)
    with drafts as stage:
        draft = Path(stage, path.name)
        yield draft
        with errors_naming(path):
            os.replace(draft, path)


@contextmanager
def staged_results(folder: Path, names: Sequence[str], inputs: Sequence[Path], force: bool) -> Iterator[Path]:
    """Yield a place to write the files `names`, which move into `folder` if the block succeeds.

    A folder that cannot take them is refused on entry, before any long computation.
    """
    with ExitStack() as cleanup:
        try:
            missing = [path for path in (folder, *folder.parents) if not path.exists()]
            for path in reversed(missing):
                cleanup.callback(_remove_if_empty, path)
            folder.mkdir(parents=True, exist_ok=True)
            _check_targets(folder, names, inputs, force)
            remove_drafts_of_killed_runs(folder)
            stage = Path(cleanup.enter_context(_draft_folder(folder)))
        except OSError as error:
            raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
        try:
            yield stage
        except OSError as error:
            # The user knows it by another name.
            if error.filename and Path(str(error.filename)).parent == stage:
                error.filename = str(folder / Path(error.filename).name)
            raise
        # Another run may have finished in the meantime.
        _check_targets(folder, names, inputs, force)
        _move_in(stage, folder, names)


@contextmanager
def staged_file(path: Path, inputs: Sequence[Path], force: bool) -> Iterator[Path]:
    """Yield a draft of the same name, which becomes `path` if the block succeeds."""
    if path.name in ("", ".."):
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    with staged_results(path.parent, [path.name], inputs, force) as stage:
        yield stage / path.name


@contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """The error of a failed write names a draft, or does not say where the disk is full."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def is_input(target: Path, inputs: Sequence[Path]) -> bool:
    """By any name or link."""
    return target.exists() and any(source.exists() and target.samefile(source) for source in inputs)


def remove_drafts_of_killed_runs(folder: Path) -> None:
    for path in folder.glob(f"{DRAFTS}*-*"):
        from psutil import pid_exists

        owner = path.name.removeprefix(DRAFTS).split("-")[0]
        # A run that was killed while it replaced earlier results has the only copy of those.
        if owner.isdecimal() and not pid_exists(int(owner)) and not any(path.glob("*.old")):
            rmtree(path, ignore_errors=True)


def _draft_folder(folder: Path) -> TemporaryDirectory[str]:
    # Inside the folder, because a rename is atomic only within one file system.
    return TemporaryDirectory(prefix=f"{DRAFTS}{os.getpid()}-", dir=folder)


def _check_targets(folder: Path, names: Sequence[str], inputs: Sequence[Path], force: bool) -> None:
    existing = [folder / name for name in names if os.path.lexists(folder / name)]
    for target in existing:
        if is_input(target, inputs):
            raise InputError(
                f"{target} is an input and would be overwritten. Choose another name for the output."
            )
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "a device or pipe"
            raise InputError(
                f"{target} is {kind}, not an earlier result. Choose another name for the output."
            )
    if existing and not force:
        raise InputError(
            f"{existing[0]} already exists. Replace it with --force, or choose another name for the output."
        )


def _move_in(stage: Path, folder: Path, names: Sequence[str]) -> None:
    # Each undo is registered before its step, so that Ctrl-C between the two loses nothing.
    with ExitStack() as undo:
        for name in names:
            if os.path.lexists(folder / name):
                undo.callback(_move_back, stage / f"{name}.old", folder / name)
                os.replace(folder / name, stage / f"{name}.old")
        for name in names:
            undo.callback(_move_back, folder / name, stage / name)
            os.replace(stage / name, folder / name)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        os.replace(source, target)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
