"""The one decorator of every compiled kernel, and the per-user cache behind it."""

import contextlib
import fcntl
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from admixprs import __version__
from admixprs.runtime.journal import log

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _cache_folder() -> Path | None:
    """The first folder that this user owns and can write to; None where there is none."""
    chosen = os.environ.get("ADMIXPRS_CACHE_DIR")
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "admixprs"
    for root in (Path(chosen) if chosen else home, Path(tempfile.gettempdir()) / f"admixprs-{os.getuid()}"):
        with contextlib.suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The cache holds machine code, so another user's folder is never trusted.
            if root.stat().st_uid == os.getuid():
                folder = root / f"{__version__}-numba{numba.__version__}"
                folder.mkdir(exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None


@functools.cache
def _say_compiling() -> None:
    log.info("Compiling kernels, which later runs will not need to do")


def _cache_in(folder: Path, dispatcher: Any) -> None:
    outer, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = outer
    save = dispatcher._cache.save_overload

    def save_alone(*arguments: Any) -> None:
        _say_compiling()
        # numba writes its index and data apart: tasks that start together could pair them wrongly.
        # A cache that cannot be locked or written only costs the next run some time.
        with contextlib.suppress(OSError), open(folder / "lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            save(*arguments)

    dispatcher._cache.save_overload = save_alone


def _compile(function: Function, **settings: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **settings)(function)
    if (folder := _cache_folder()) and not numba.config.DISABLE_JIT:
        _cache_in(folder, dispatcher)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use. Keep its helpers in its own file: the cache sees edits to that file only."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """A kernel's helper that is too long for the compiler to inline unasked."""
    return _compile(function, forceinline=True)


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets them vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})
