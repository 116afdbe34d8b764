"""Label-flip attacks. Each one is run as `attack.run(model, X, y, threat)`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
