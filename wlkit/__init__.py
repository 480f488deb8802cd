"""Can my GNN tell these graphs apart, and if not, why not?

Each name loads on first use, so that `import wlkit` costs nothing. `__init__.pyi` lists them.
"""

import lazy_loader

from wlkit.runtime.compat.pyg_import import install_pyg_corrections

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

install_pyg_corrections()
