"""Attack, scan, defend and certify tree models against flipped labels."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, which keeps `timberguard --help` quick.
__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
