"""Defenses against flipped labels. Each is a scikit-learn classifier."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
