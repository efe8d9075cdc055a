"""Python imports this at start-up. Even Python 2, if the command runs one: keep it that plain."""

import importlib
import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
_probe = None
if sys.hexversion >= 0x03060000:
    _probe = importlib.import_module("_fixit_pickle_probe.hooks")

# Stand aside for the sitecustomize that this one hides.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
_this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
    if _probe:
        _probe.install()
