"""How frames, pipelines and runs reach a notebook."""

import sys
import threading
from importlib import import_module
from types import ModuleType


def notebook() -> ModuleType:
    """What draws them. Notebooks ask the objects themselves, so this one call goes up to the sinks, and only then."""
    return import_module("isoline.sinks.notebook")


def in_notebook() -> bool:
    """Whether a cell is running this. What other threads display would land under any cell."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel") and threading.current_thread() is threading.main_thread()
