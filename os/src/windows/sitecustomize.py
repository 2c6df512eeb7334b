"""Attaches a Python that was started with the variables of `clstep env`, and not by clstep itself."""

import importlib.machinery
import importlib.util
import os
import sys


def attach() -> None:
    import ctypes

    for library in filter(None, os.environ.get("CLSTEP_PRELOAD", "").split(os.pathsep)):
        ctypes.CDLL(library)


def run_hidden_module() -> None:
    """Python runs only the first module of this name."""
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


try:
    attach()
finally:
    run_hidden_module()
