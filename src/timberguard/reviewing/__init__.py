"""A person re-checks labels: `review` chooses them, and `folder` keeps sheets and answers between runs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
