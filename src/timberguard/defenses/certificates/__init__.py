"""Bounds that no choice of flipped labels can break.

`proof` and `conditions` deal with users' models. The other modules go from votes and counts to bounds.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
