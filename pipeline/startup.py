"""Settings for a process that is ours alone: a command's, or one that judges for it."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# Arrow and Beam import these wherever they are installed. No command needs them.
_UNUSED = {"pandas", "pymongo", "bson", "boto3"}
# Beam and SciPy import these in any case, but few runs use them.
_SELDOM_USED = {"apache_beam.io.gcp.gce_metadata_util", "httplib2", "numpy.f2py", "numpy.testing"}
# M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. By default glibc hands each block of a file
# back to the system, and getting the memory again takes a tenth of the time of reading.
_MALLOC = {-8: 1, -3: 32 << 20, -1: 128 << 20}


class _FewerImports:
    """Hides the unused modules, and puts off loading the seldom used until their first use."""

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if name in _UNUSED:
            raise ModuleNotFoundError(name)
        spec = PathFinder.find_spec(name, path) if name in _SELDOM_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def tune_process() -> None:
    """Call it before the libraries are imported."""
    # The matrices are small, so threads in BLAS only fight with the readers'.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Those imports and garbage collection would be a third of a small scan's time.
    sys.meta_path.insert(0, _FewerImports())
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # or each Arrow call of a reader waits 5 ms behind an import
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC.items():
            mallopt(option, value)


@contextmanager
def without_collecting() -> Iterator[None]:
    """Around large imports. What they make lasts, so the garbage collector need never see it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
