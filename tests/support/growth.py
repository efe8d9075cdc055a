"""Ways to make a repository larger that cure none of its faults, and keep its lines in place.

Each takes the files, a count and a random generator, and returns the files to add or replace.
"""

import ast
import re


def _trees(files):
    return {path: ast.parse(text) for path, text in files.items() if path.endswith(".py")}


def _nodes(files, kind):
    trees = _trees(files).values()
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def _public(names):
    return sorted({name for name in names if not name.startswith("__")})


def _scattered(texts, rng):
    """Their paths sort before and after the repository's own, as a budget cuts off either end."""
    folders = ("", "aaa/", "zzz/", "zzz/deep/")
    return {f"{rng.choice(folders)}added_{n}.py": text for n, text in enumerate(texts)}


def _definitions(files):
    """(module, node) for each function and class that another file can import."""
    return [
        (re.sub(r"(/__init__)?\.py$", "", path).replace("/", "."), node)
        for path, tree in _trees(files).items()
        if all(part.isidentifier() for part in path.removesuffix(".py").split("/"))
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]


def unrelated_files(files, count, rng):
    templates = (
        "class Table{n}:\n    def __init__(self):\n        self.cells{n} = [{n}]\n",
        "def scale{n}(values):\n    return sorted(values, key=lambda value: value * {n})\n",
        "import multiprocessing\n\nif __name__ == '__main__':\n"
        "    with multiprocessing.Pool() as pool:\n        print(pool.map(abs, [{n}]))\n",
        "from torch.utils.data import DataLoader\n\n"
        "def loader{n}(workers):\n    return DataLoader([{n}], num_workers=workers)\n",
    )
    return _scattered((rng.choice(templates).format(n=n) for n in range(count)), rng)


def namesake_attributes(files, count, rng):
    stores = (node for node in _nodes(files, ast.Attribute) if isinstance(node.ctx, ast.Store))
    names = _public(node.attr for node in stores)
    sets = "".join(f"        self.{name} = [value]\n" for name in names)
    reads = "".join(f"        self.{name}.append(len(self.{name}))\n" for name in names)
    text = f"class Other:\n    def __init__(self, value):\n{sets}\n    def grow(self):\n{reads}"
    return _scattered((f"{text}\nOther({n}).grow()\n" for n in range(count) if names), rng)


def namesake_methods(files, count, rng):
    members = (member for node in _nodes(files, ast.ClassDef) for member in node.body)
    names = sorted({member.name for member in members if isinstance(member, ast.FunctionDef)})
    methods = "".join(f"    def {name}(self, *values):\n        print(values)\n" for name in names)
    calls = "".join(f"    Other().{name}(1)\n" for name in names)
    text = f"class Other:\n{methods}\ndef use():\n{calls}"
    return _scattered([text] * count if names else [], rng)


def namesake_functions(files, count, rng):
    names = _public(node.name for node in _nodes(files, ast.FunctionDef | ast.ClassDef))
    text = "".join(f"def {name}(value):\n    return value\n\n{name}(1)\n" for name in names)
    return _scattered([text] * count if names else [], rng)


def namesake_calls(files, count, rng):
    """What `json.load(file)` is to `torch.load(path)`, a few times in each file."""
    callees = (node.func for node in _nodes(files, ast.Call))
    names = _public(callee.attr for callee in callees if isinstance(callee, ast.Attribute))
    calls = "".join(f"    elsewhere.{name}('other')\n" for name in names)
    text = f"import elsewhere\n\ndef use():\n{calls * 5}"
    return _scattered([text] * count if names else [], rng)


def library_calls(files, count, rng):
    """The libraries' own entry points, on data that the repository has nothing to do with."""
    text = """import copy, multiprocessing, pickle, torch
from torch.utils.data import DataLoader

def use(workers):
    torch.save([{n}], 'added{n}.bin')
    rows = copy.deepcopy(torch.load('added{n}.bin'))
    rows = pickle.loads(pickle.dumps(rows))
    multiprocessing.Process(target=print, args=(rows,)).start()
    return [{loaders}]
"""
    loaders = "DataLoader(rows, num_workers=workers), " * 8
    return _scattered((text.format(n=n, loaders=loaders) for n in range(count)), rng)


def _plain_call(node, value):
    """A call of the function or class with `value` for each parameter that needs one."""
    is_class = isinstance(node, ast.ClassDef)
    inits = (member for member in node.body if getattr(member, "name", "") == "__init__")
    function = next(inits, None) if is_class else node
    if not function:
        return f"{node.name}()"
    parameters = function.args
    needed = len(parameters.args) - len(parameters.defaults) - is_class + bool(parameters.vararg)
    return f"{node.name}({', '.join([value] * needed)})"


def callers(files, count, rng):
    """Scripts that call all that the repository defines, and send the results to workers."""
    definitions = _definitions(files)
    imports = "".join(f"from {module} import {node.name}\n" for module, node in definitions)

    def script():
        value = rng.choice(("int", "[1]", "'other'"))
        calls = (_plain_call(node, value) for _, node in definitions)
        body = "".join(f"    list(DataLoader({call}, num_workers=workers))\n" for call in calls)
        return f"from torch.utils.data import DataLoader\n{imports}\ndef use(workers):\n{body}"

    return {f"{rng.choice('az')}_added_{n}.py": script() for n in range(count) if definitions}


def wrapped_definitions(files, count, rng):
    """A chain of subclasses of each class, and of functions around each function."""
    added = {}
    for number, (module, node) in enumerate(_definitions(files)):
        link = (
            "class Link{n}(Link{last}):\n    pass\n"
            if isinstance(node, ast.ClassDef)
            else "def Link{n}(*args, **kwargs):\n    return Link{last}(*args, **kwargs)\n"
        )
        links = "".join(link.format(n=n + 1, last=n) for n in range(count))
        text = f"from {module} import {node.name} as Link0\n{links}"
        added[f"{rng.choice('az')}_added_{number}.py"] = text
    return added


def wrapped_arguments(files, count, rng):
    """About half of the variables given to calls first go through `count` identity functions."""
    changed, chains = {}, []
    for path, tree in _trees(files).items():
        imports = (n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom))
        first = next((n for n in imports if getattr(n, "module", "") != "__future__"), None)
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
        given = [a for call in calls for a in (*call.args, *(k.value for k in call.keywords))]
        # Places inside an f-string are unreliable before Python 3.12.
        quoted = {n for s in ast.walk(tree) if isinstance(s, ast.JoinedStr) for n in ast.walk(s)}
        names = [a for a in given if isinstance(a, ast.Name) and a not in quoted]
        names = [name for name in names if first and name.lineno > first.end_lineno]
        if not names:
            continue
        lines = files[path].encode().split(b"\n")
        chosen = rng.sample(names, (len(names) + 1) // 2)
        for name in sorted(chosen, key=lambda name: -name.col_offset):
            line, start, end = lines[name.lineno - 1], name.col_offset, name.end_col_offset
            call = f"added_chains.pass{len(chains)}_{count}({name.id})".encode()
            lines[name.lineno - 1] = line[:start] + call + line[end:]
            chains.append(f"pass{len(chains)}")
        lines[first.lineno - 1] = b"import added_chains; " + lines[first.lineno - 1]
        changed[path] = b"\n".join(lines).decode()
    text = "".join(
        f"def {chain}_{n}(value):\n    return {f'{chain}_{n - 1}(value)' if n > 1 else 'value'}\n"
        for chain in chains
        for n in range(1, count + 1)
    )
    return changed and changed | {"added_chains.py": text}


GROWTHS = (
    unrelated_files,
    namesake_attributes,
    namesake_methods,
    namesake_functions,
    namesake_calls,
    library_calls,
    callers,
    wrapped_definitions,
    wrapped_arguments,
)
