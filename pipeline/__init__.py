"""Frames, objects, composition, threads and errors. Imports nothing else of isoline's."""

import lazy_loader

# The names are declared in __init__.pyi, and each module is loaded when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
