from types import SimpleNamespace

cfg = SimpleNamespace(scale=3)
