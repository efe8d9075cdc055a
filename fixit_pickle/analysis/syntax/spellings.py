"""Patterns that tell, without indexing a file, whether it may use a word in some way.

Each may find too much, but must not miss ordinary code.
"""

import re

_NAMES = r"import\b(?:\s*\((?:#.*|[^)#])*|(?:\\\r?\n|.)*)"
_ASSIGNED = r"(?=\s*(?:=[^=]|[-+*/|&]=|:[^\n]*=|[,)\]][\w\s.,()\[\]*]{0,200}?(?:=[^=]|\sin\s)))"

IMPORTED_NAME = re.compile(_NAMES)
IMPORTED_FROM = re.compile(r"from\s*([\w.]+)[\s\\]+import\b")
STORED_ATTRIBUTE = re.compile(r"\.(\w+)\b" + _ASSIGNED)
STORED_FROM_OUTSIDE = re.compile(r"\.(?<!\bself\.)(\w+)\b" + _ASSIGNED)
READ_FROM_OUTSIDE = re.compile(r"\.(?<!\bself\.)\s*(\w+)")
CALL_KEPT_BY_SELF = re.compile(r"self\.\w+\s*=\s*(?:\w+\.)*(\w+)\(")
DEFINED_FUNCTION = re.compile(r"def\s+(\w+)")
EXTENDS_DATASET = re.compile(r"class \w+\([\w\s.,]*Dataset\b")
CLASS_AFTER_GUARD = re.compile(r"__main__(?=.*?(?:namedtuple\(|\sclass ))", re.DOTALL)
STAR_IMPORTED = re.compile(r"from\s*([\w.]+)\s+import\s*\*")
RUN_TIME_LOOKUP = re.compile(r"getattr\(\s*(?!self\b)[\w.]+(?:\(.*\))?,\s*[^'\"\s]|globals\(\)\[")
BUILTIN_EVAL = re.compile(r"eval\((?<![\w.]eval\()(?<!def eval\()")
COPIED_DICT = re.compile(r"__dict__(?:\.update\(| *= *)[\w.]+\.__dict__")
RETURN_SELF = re.compile(r"return self\b(?![.\[(])")
# Each word by which code may set an attribute of any name. A fixed start makes a pattern quick.
COMPUTED_WRITES = {
    "setattr": re.compile(r"setattr\((?![\w.]+,\s*['\"]\w+['\"]\s*,)"),
    "delattr": re.compile(r"delattr\((?![\w.]+,\s*['\"]\w+['\"]\s*\))"),
    "__setattr__": re.compile("__setattr__"),
    "__dict__": re.compile("__dict__"),
    "vars": re.compile(r"vars\("),
    "namespace": re.compile("namespace="),
}
