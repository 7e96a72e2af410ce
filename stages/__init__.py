"""Sources, the stages of the three methods, and ready stages. Each module is loaded when first used."""

import lazy_loader

# The names are declared in __init__.pyi, and each module is loaded when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
