"""The parts that policies are made of. Each is written for one run, and takes care of float32 itself."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
