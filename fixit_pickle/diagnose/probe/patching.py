"""Patching a library when the program imports it, and no sooner."""

import contextlib
import functools
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable, Dict, List, Optional, Set

Hook = Callable[[Any], None]


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` by the decorated function, which gets the original first."""

    def replace(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return replace


def around_builtin(module: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """As `around`, for a function that is written in C."""

    def replace(replacement: Callable[..., Any]) -> None:
        if hasattr(module, name):
            setattr(module, name, _Builtin(module, name, replacement))

    return replace


def before(module: Any, name: str, notice: Callable[..., object]) -> None:
    """Call `notice` with the same arguments first."""

    @around_builtin(module, name)
    def noticed(*call: Any, **kwargs: Any) -> Any:
        # Wrong arguments are for the function itself to object to.
        with contextlib.suppress(TypeError):
            notice(*call[1:], **kwargs)
        return call[0](*call[1:], **kwargs)


class _Builtin:
    """Like what it replaces, it is pickled by name, and is no method when kept on a class."""

    def __init__(self, module: Any, name: str, replacement: Callable[..., Any]) -> None:
        self.__wrapped__ = getattr(module, name)
        self.__module__, self.__name__, self._replacement = module.__name__, name, replacement

    def __reduce__(self) -> str:
        return self.__name__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(*call: Any, **kwargs: Any) -> Any:
        return call[0]._replacement(call[0].__wrapped__, *call[1:], **kwargs)


class ImportWatcher:
    """A finder for `sys.meta_path` that finds nothing itself."""

    def __init__(self) -> None:
        self._hooks: Dict[str, List[Hook]] = {}
        self._finding: Set[str] = set()

    def after(self, name: str, hook: Hook) -> None:
        if name in sys.modules:
            hook(sys.modules[name])
        else:
            self._hooks.setdefault(name, []).append(hook)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        if name not in self._hooks or name in self._finding:
            return None
        # Another finder may delegate as this one does.
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._finding.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            loader: Any = _Loader(spec.loader, self._hooks[name])
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, loader: Any, hooks: List[Hook]) -> None:
        self._loader = loader
        self._hooks = hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for hook in self._hooks:
            hook(module)
