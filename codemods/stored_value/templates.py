"""The code that carries a module to a worker."""

from .modules import Travel

SETTINGS_OF = '''\
def _settings_of(module):
    """A copy of a module's settings that, unlike the module, can be pickled."""
    return {types}.SimpleNamespace(**{{
        name: value for name, value in vars(module).items()
        if not name.startswith("__") and not isinstance(value, {types}.ModuleType)
    }})
'''

GET_STATE = """\
def __getstate__(self):
    # A module can't be pickled, so {how}.
    state = self.__dict__.copy()
{lines}
    return state"""
GET_COPY = """\
    if isinstance(state.get("{name}"), {types}.ModuleType):
        state["{name}"] = {settings_of}(state["{name}"])"""
GET_NAME = """\
    if isinstance(state.get("{name}"), {types}.ModuleType):
        state["{key}"] = state.pop("{name}").__name__"""
SET_STATE = """\
def __setstate__(self, state):
{lines}
    self.__dict__.update(state)"""
SET_MODULE = """\
    if "{key}" in state:
        state["{name}"] = {importlib}.import_module(state.pop("{key}"))"""

# The module stays the very same object, so the parent process sees no difference.
_MARK = '''\
def {function}(value):
    """Let a module be pickled for worker processes. Returns its argument."""
    if isinstance(value, {types}.ModuleType):
        value.__class__ = {cls}
    return value
'''
_COPIED = '''\
class _CopiedModule({types}.ModuleType):
    """Reaches a worker as a copy of the settings that it holds at that moment."""

    def __reduce__(self):
        return {types}.SimpleNamespace, (), {{
            name: value for name, value in vars(self).items()
            if not name.startswith("__") and not isinstance(value, {types}.ModuleType)
        }}
'''
_PICKLABLE_VALUES = """\
        values = {{}}
        for name, value in vars(self).items():
            if not name.startswith("__") and not isinstance(value, {types}.ModuleType):
                try:
                    {pickle}.dumps(value)
                except Exception:
                    continue  # {skipped}
                values[name] = value
"""
_DATA = (
    '''\
class _DataModule({types}.ModuleType):
    """Reaches a worker as a copy of the data that it holds at that moment."""

    def __reduce__(self):
'''
    + _PICKLABLE_VALUES.replace("{skipped}", "code of its own, which a worker can't import")
    + "        return {types}.SimpleNamespace, (), values\n"
)
_SYNCED = (
    '''\
class _SyncedModule({types}.ModuleType):
    """A worker imports it again, then gives it the values that it holds at that moment."""

    def __reduce__(self):
'''
    + _PICKLABLE_VALUES.replace("{skipped}", "the import makes it anew")
    + """\
        # It keeps its class there, in case that process starts workers of its own.
        return {importlib}.import_module, (self.__name__,), (values, {{"__class__": type(self)}})
"""
)
# A library's module is not ours to change, so something stands in for it.
_STAND_IN = '''\
class _ModuleByName(object):
    """Stands for a module, which a worker imports again."""

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return getattr(self._module, name)

    def __reduce__(self):
        return {importlib}.import_module, (self._module.__name__,)
'''
_WRAP = '''\
def {function}(value):
    """Let a module be pickled for worker processes. Anything else is returned as it is."""
    return {cls}(value) if isinstance(value, {types}.ModuleType) else value
'''

# The names of the function and the class, then their code.
WRAPPERS = {
    Travel.COPY: ("_picklable_settings", "_CopiedModule", _MARK, _COPIED),
    Travel.COPY_DATA: ("_picklable_data", "_DataModule", _MARK, _DATA),
    Travel.IMPORT_AND_COPY: ("_picklable_module", "_SyncedModule", _MARK, _SYNCED),
    Travel.IMPORT: ("_picklable_by_name", "_ModuleByName", _WRAP, _STAND_IN),
}
