"""Write a migration into the files."""

import ast
import re

from fixit_pickle.analysis.library.checkpoints import MODEL_WRAPPERS, Role
from fixit_pickle.analysis.syntax.nodes import (
    block_of,
    dotted,
    last_name,
    root_name,
    start,
    statement_of,
)
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import Unsafe, last_line, reindent

from . import averages
from .groups import Read
from .importing import definition_place
from .migration import Migration
from .restoring import SAVED, Restoration, unwrapping
from .saves import Entry

_WIDTH = 100
_ORDER = list(Role)
_SINGLE_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*")|'([^'"\\]*)'""")
_RESTORE = '''\
def {name}(saved):
    """Rebuild the model from a state_dict. Older checkpoints hold it whole."""
    if not isinstance(saved, dict):
        return saved{peeled}
{body}
    return model
'''
_STATE_DICT = '''\
def _state_dict_of(saved):
    """Older checkpoints hold the whole object."""
    return saved if isinstance(saved, dict) else saved{}.state_dict()
'''


def write(migration: Migration, editor: Editor) -> None:
    entries = migration.group.entries
    for node in dict.fromkeys(entry.node for entry in entries):
        same = [entry for entry in entries if entry.node is node]
        _save_state(editor.file(node), same, migration.keeps_prefix)
    for node, parameters in migration.averages.items():
        averages.restore(editor.file(node), node, parameters)
    for variable, keys in migration.averages_in_checkpoint.items():
        averages.restore_in_checkpoint(editor.file(variable), variable, keys)
    for read in migration.state_reads:
        _accept_state(editor, read)
    for each in migration.restorations:
        if not each.target:
            _call_helper(editor.file(each.node), each)
    put_back = [each for each in migration.restorations if each.is_in_checkpoint]
    for load in dict.fromkeys(each.node for each in put_back):
        _put_back(editor.file(load), [each for each in put_back if each.node is load])
    inline = [each for each in migration.restorations if each.target and each not in put_back]
    for block in _blocks(inline):
        _branch(editor.file(block[0].node), block, inline)


def _save_state(file: FileEditor, entries: list[Entry], keeps_prefix: bool) -> None:
    node, text = entries[0].node, file.text(entries[0].node)
    prefixes = {() if keeps_prefix else prefix for entry in entries for prefix in entry.prefixes}
    otherwise = f" if {text} is not None else None" * any(entry.may_be_none for entry in entries)
    if entries[0].role is Role.EMA:
        file.wrap(node, f"{averages.save_fields(file, node)}(", f"){otherwise}")
    elif len(prefixes) > 1:
        if not dotted(node):
            raise Unsafe(f"`{text}` is saved both with and without a wrapper")
        file.replace(node, _styled(file, f"{unwrapping(text, prefixes)}.state_dict(){otherwise}"))
    else:
        is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        suffix = f"{unwrapping('', prefixes)}.state_dict(){otherwise}"
        file.wrap(node, "" if is_atom else "(", suffix if is_atom else f"){suffix}")


def _accept_state(editor: Editor, read: Read) -> None:
    for call in read.usage.state_calls:
        file = editor.file(call)
        if not file.first_time(call):
            continue
        assert isinstance(call.func, ast.Attribute)
        saved, peeled = call.func.value, ""
        while isinstance(saved, ast.Attribute) and saved.attr in MODEL_WRAPPERS.values():
            peeled = f".{saved.attr}{peeled}"
            saved = saved.value
        template = _STATE_DICT.format(peeled)
        name = file.shared_name(template, "_state_dict_of")
        file.define(
            file.style.adapt(template.replace("_state_dict_of", name)), definition_place(call)
        )
        file.splice(file.span(call)[0], file.span(saved)[0], f"{name}(")
        file.splice(file.span(saved)[1], file.span(call)[1], ")")


def _call_helper(file: FileEditor, restoration: Restoration) -> None:
    node, read = restoration.node, restoration.read.node
    lines = [*_spelt(file, restoration, "build"), *_spelt(file, restoration, "load")]
    body = "\n".join(f"    {line}" for line in _folded(lines, 4))
    code = _RESTORE.format(name="\0", peeled=restoration.peeled, body=body.replace(SAVED, "saved"))
    name = file.shared_name(code, f"_restore_{restoration.name}")
    file.define(_styled(file, code.replace("\0", name)), definition_place(node))
    file.splice(file.span(node)[0], file.span(read)[0], f"{name}(")
    file.splice(file.span(read)[1], file.span(node)[1], ")")


def _spelt(file: FileEditor, restoration: Restoration, part: str) -> list[str]:
    code = restoration.build if part == "build" else restoration.load
    place = restoration.node if restoration.target else definition_place(restoration.node)
    lines = code.spelt(file, place, for_helper=not restoration.target)
    return lines if part == "build" else lines[len(lines) - len(code.lines) :]


def _is_simple(restoration: Restoration) -> bool:
    """Whether the read can be spelt twice: it is `checkpoint["model"]`."""
    node, root = restoration.read.node, root_name(restoration.read.node)
    if not isinstance(node, ast.Subscript) or not root or root.id == restoration.name:
        return False
    statement = statement_of(node)
    if restoration.is_unpacked:
        return False
    is_one_line = statement.lineno == last_line(statement)
    return is_one_line and not any(isinstance(each, ast.Call) for each in ast.walk(node))


def _blocks(restorations: list[Restoration]) -> list[list[Restoration]]:
    """Neighbouring reads of one checkpoint share one test."""
    blocks: list[list[Restoration]] = []
    for each in sorted(restorations, key=lambda each: start(each.node)):
        block = next((b for b in blocks if _continues(b[-1], each)), None)
        if block:
            block.append(each)
        else:
            blocks.append([each])
    return blocks


def _continues(first: Restoration, second: Restoration) -> bool:
    one, other = statement_of(first.node), statement_of(second.node)
    if one is other:
        return True
    if any(entry.may_be_none for each in (first, second) for entry in each.read.entries):
        return False
    block = block_of(one)
    is_next = other in block and block.index(other) == block.index(one) + 1
    return (
        is_next
        and first.read.loads == second.read.loads
        and _is_simple(first)
        and _is_simple(second)
    )


def _branch(file: FileEditor, block: list[Restoration], everything: list[Restoration]) -> None:
    first, last = statement_of(block[0].node), statement_of(block[-1].node)
    is_simple = _is_simple(block[0])
    saved = {
        each: file.text(each.read.node) if is_simple else _temporary(file, each) for each in block
    }
    tails = {each: _tail(file, each) for each in block}
    indent, one = file.indent(first), file.style.indent
    lines: list[str] = []
    waiting: list[str] = []
    for each in sorted(block, key=lambda each: _ORDER.index(each.read.role)):
        lines += _spelt(file, each, "build")
        loading = [line.replace(SAVED, saved[each]) for line in _spelt(file, each, "load")]
        # A new scheduler sets the learning rate, so the optimizer's state goes in after it.
        if each.read.role is Role.MODEL:
            lines += [*loading, *(tails[each] if is_simple else [])]
        else:
            waiting += [*_reloading(file, each, block, everything), *loading]
    body = _styled(file, "\n".join(_folded(lines + waiting, len(indent) + 4)))
    test = f"if isinstance({saved[block[0]]}, dict):\n{reindent(body, '', one)}\nelse:"
    test += "  # an older checkpoint, which holds the whole object"
    if is_simple:
        offset = file.line_start(first.lineno)
        file.splice(offset, offset, reindent(test, "", indent) + "\n" + one)
        for number in range(first.lineno + 1, last_line(last) + 1):
            if file.source.lines[number - 1].strip():
                file.splice(file.line_start(number), file.line_start(number), one)
        return
    for each in block:
        if each.target and each.is_unpacked:
            file.replace(each.target, saved[each])
            file.splice(file.span(each.read.node)[1], file.span(each.node)[1], "")
        else:
            (begin, end), (left, right) = file.span(first), file.span(each.read.node)
            file.splice(begin, left, f"{saved[each]} = ")
            file.splice(right, end, "")
    assigned = [f"{one}{each.name} = {saved[each]}{each.peeled}" for each in block]
    file.insert_after(first, "\n".join([test, *assigned, *(t for e in block for t in tails[e])]))


def _put_back(file: FileEditor, block: list[Restoration]) -> None:
    statement = statement_of(block[0].node)
    lines: list[str] = []
    waiting: list[str] = []
    for each in block:
        wanted = f"saved_{each.read.keys[0]}"
        saved = file.shared_name(wanted, wanted)
        lines += [f"{saved} = {each.name}", *_spelt(file, each, "build")]
        loading = [line.replace(SAVED, saved) for line in _spelt(file, each, "load")]
        (lines if each.read.role is Role.MODEL else waiting).extend(loading)
    body = "\n".join(_folded(lines + waiting, len(file.indent(statement)) + 4))
    test = _styled(file, f"if isinstance({block[0].name}, dict):")
    body = reindent(_styled(file, body), "", file.style.indent)
    file.insert_after(statement, f"{test}  # older checkpoints hold the whole object\n{body}")


def _reloading(
    file: FileEditor, scheduler: Restoration, block: list[Restoration], others: list[Restoration]
) -> list[str]:
    """Undo what a new scheduler did to an optimizer that an earlier statement restored."""
    if scheduler.read.role is not Role.SCHEDULER or not scheduler.is_rebuilt:
        return []
    lines = []
    for each in others:
        if each.read.role is Role.OPTIMIZER and each not in block:
            if not set(each.read.loads) & set(scheduler.read.loads):
                continue
            between = range(last_line(statement_of(each.node)), scheduler.node.lineno - 1)
            if not _is_simple(each) or any(each.name in file.source.lines[n] for n in between):
                raise Unsafe("read the scheduler on the line after its optimizer")
            lines.append(f"{each.name}.load_state_dict({file.text(each.read.node)})")
    return lines


def _temporary(file: FileEditor, restoration: Restoration) -> str:
    assert restoration.target
    name = f"saved_{last_name(restoration.target).lstrip('_')}"
    return file.shared_name(name, name)


def _tail(file: FileEditor, restoration: Restoration) -> list[str]:
    """`model = model.to(device)`, for a statement that did more than load."""
    statement = statement_of(restoration.node)
    if restoration.is_unpacked or restoration.node is getattr(statement, "value", None):
        return []
    (begin, end), (left, right) = file.span(statement), file.span(restoration.node)
    text = file.source.text[begin:left] + restoration.name + file.source.text[right:end]
    return [reindent(text, file.indent(statement), "", keep_first=True)]


def _styled(file: FileEditor, code: str) -> str:
    """`ast.unparse` writes single quotes; `adapt` expects double ones."""
    lines = code.split("\n")
    doubled = [
        line
        if '"""' in line or re.search(r"\bf['\"]", line)
        else _SINGLE_QUOTED.sub(lambda m: m[1] or f'"{m[2]}"', line)
        for line in lines
    ]
    return file.style.adapt("\n".join(doubled))


def _folded(lines: list[str], margin: int) -> list[str]:
    """A call that is too long for one line gets a line for each argument."""
    folded = []
    for line in lines:
        code = line.lstrip(" ")
        pad = line[: len(line) - len(code)]
        match (
            ast.parse(code).body
            if margin + len(line) > _WIDTH and not code.endswith(":") and "#" not in code
            else []
        ):
            case [ast.Assign([target], ast.Call(func, args, keywords))] if not any(
                isinstance(a, ast.GeneratorExp) for a in args
            ):
                folded.append(f"{pad}{ast.unparse(target)} = {ast.unparse(func)}(")
                folded += [f"{pad}    {ast.unparse(each)}," for each in (*args, *keywords)]
                folded.append(f"{pad})")
            case _:
                folded.append(line)
    return folded
