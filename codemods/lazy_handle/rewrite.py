"""The edits that make the handles of a set of layouts lazy."""

import ast
import re

from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, end, parent, start
from fixit_pickle.analysis.syntax.scopes import scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import Unsafe, indent_of, lines_inside_strings

from . import templates
from .accessor import Accessor, other_stores, property_code
from .helpers import Helpers, add_method
from .layout import Layout
from .touches import SET_ATTRIBUTE, Touch

_CALL_OPENING = re.compile(r"[\s\\]*\(")
_METHOD_OPENING = re.compile(r"[\s\\]*(?:\.[\s\\]*\w+[\s\\]*\(|\[)")


class Rewrite:
    def __init__(self, project: Project, layouts: list[Layout], editor: Editor) -> None:
        self.project = project
        self.layouts = layouts
        self.editor = editor
        self.helpers = Helpers(project, layouts, editor)

    def run(self) -> None:
        self._require_agreement()
        # Outermost first, for what is inserted at one offset keeps its order.
        by_extent = sorted(self.layouts, key=lambda each: end(each.site.node), reverse=True)
        for layout in sorted(by_extent, key=lambda each: start(each.site.node)):
            self._reroute_uses(layout)
            if layout.is_stand_in:
                name = self.helpers.name(templates.STAND_IN, layout.site.node)
                self.editor.file(layout.site.node).wrap(layout.site.node, f"{name}(", ")")
            self._make_lazy(layout)
        self._add_properties()
        for layout in self.layouts:
            _realign(self.editor.file(layout.site.node), layout.site.node)
        self.helpers.remove_unused_imports()

    def _require_agreement(self) -> None:
        """An expression that may hold several handles is rewritten once, for all of them."""
        forms: dict[ast.expr, bool] = {}
        for layout in self.layouts:
            for node in {touch.node for touch in layout.options}:
                if forms.setdefault(node, layout.is_stand_in) != layout.is_stand_in:
                    raise Unsafe(f"set the option on line {node.lineno} right after each open")

    def _make_lazy(self, layout: Layout) -> None:
        site, node = layout.site, layout.site.node
        assert site.handle.family
        file = self.editor.file(node)
        helper = self.helpers.name(templates.FOR_FAMILY[site.handle.family], node)
        if site.receiver:
            file.splice(file.span(node)[0], file.span(node)[0], f"{helper}(")
            _method_as_argument(file, site.receiver, node, ", ")
            return
        assert isinstance(node, ast.Call)
        if site.handle is handles.PATH_FILE:
            _open_path(file, node, helper)
            return
        file.replace(node.func, helper)
        if site.handle.family in (Family.FILE, Family.LOCK):
            opening = _expect(_CALL_OPENING, file, node.func)
            _insert_argument(file, node, opening, file.text(node.func))
            if not node.args and node.keywords:
                keyword = node.keywords[0]
                file.splice(file.span(keyword)[0], file.span(keyword.value)[0], "")

    def _reroute_uses(self, layout: Layout) -> None:
        closes = {touch.node for touch in layout.closes}
        for store, accessor in layout.stores.items():
            self._rename(store, accessor.backing)
        for node in layout.wanted_lazy:
            if layout.is_stand_in and node not in closes:
                self._append(node, ".lazy")
            elif isinstance(node, ast.Attribute) and (read := layout.accessor_read_by(node)):
                self._rename(node, read.backing)
        for node in layout.local_reads:
            if node not in layout.wanted_lazy:
                self._append(node, ".get()")
        for node in layout.wanted_open:
            self._append(node, ".lazy.get()")
        for touch in layout.options:
            if self.editor.file(touch.node).first_time(("option", touch.node)):
                _record_option(self.editor.file(touch.node), touch)

    def _rename(self, node: ast.Attribute, name: str) -> None:
        file = self.editor.file(node)
        if file.first_time(("rename", node)):
            last = file.span(node)[1]
            file.splice(last - len(node.attr), last, name)

    def _append(self, node: ast.expr, text: str) -> None:
        file = self.editor.file(node)
        if file.first_time(("append", node)):
            if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
                raise Unsafe(f"give the handle on line {node.lineno} a variable of its own")
            file.splice(file.span(node)[1], file.span(node)[1], text)

    def _add_properties(self) -> None:
        by_accessor: dict[Accessor, dict[ast.Attribute, Layout]] = {}
        for layout in self.layouts:
            for store, accessor in layout.stores.items():
                by_accessor.setdefault(accessor, {})[store] = layout
        for accessor, own in by_accessor.items():
            family = self.project.classes.family(accessor.cls)
            related = {
                other: stores
                for other, stores in by_accessor.items()
                if other.name == accessor.name and other.cls in family
            }
            if any(each.backing != accessor.backing for each in related):
                raise Unsafe(f"a class related to `{accessor.cls.name}` uses `_{accessor.name}`")
            if any(each.cls in self.project.classes.mro(accessor.cls)[1:] for each in related):
                continue
            stores = {store: layout for each in related.values() for store, layout in each.items()}
            others = other_stores(self.project, accessor, set(stores))
            others += [s for s in stores if isinstance(assigned_expression(s), ast.IfExp)]
            families = {layout.site.handle.family for layout in stores.values()}
            first = min(own, key=start)
            helpers = sorted(
                self.helpers.name(templates.FOR_FAMILY[f], first) for f in families if f
            )
            add_method(self.editor.file(first), first, property_code(accessor, helpers, others))


def _expect(pattern: re.Pattern[str], file: FileEditor, after: ast.expr) -> int:
    """The offset behind the bracket that follows an expression."""
    match = pattern.match(file.source.text, file.span(after)[1])
    if not match:
        raise Unsafe(f"write the call on line {after.lineno} without extra brackets or comments")
    return match.end()


def _insert_argument(file: FileEditor, call: ast.Call, opening: int, code: str) -> None:
    """Put it first, on a line of its own if the first argument has one."""
    first = next(iter(_arguments(call)), None)
    if not first:
        file.splice(opening, opening, code)
    elif file.line_start(first.lineno) > opening and _starts_its_line(file, first):
        offset = file.line_start(first.lineno)
        file.splice(offset, offset, f"{indent_of(file.source.lines[first.lineno - 1])}{code},\n")
    else:
        file.splice(opening, opening, f"{code}, ")


def _arguments(call: ast.Call) -> list[ast.expr | ast.keyword]:
    arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    return sorted(arguments, key=start)


def _starts_its_line(file: FileEditor, node: ast.expr | ast.keyword) -> bool:
    return not file.source.text[file.line_start(node.lineno) : file.span(node)[0]].strip()


def _method_as_argument(file: FileEditor, receiver: ast.expr, use: ast.expr, lead: str) -> None:
    """Turn what follows the receiver, `.name(a)` or `[a]`, into `"name", a)` after `lead`."""
    opening = _expect(_METHOD_OPENING, file, receiver)
    member = parent(receiver)
    name = file.style.string(member.attr if isinstance(member, ast.Attribute) else "__getitem__")
    file.splice(file.span(receiver)[1], opening, lead)
    if isinstance(use, ast.Call):
        _insert_argument(file, use, opening, name)
    else:
        last = file.span(use)[1]
        file.splice(opening, opening, f"{name}, ")
        file.splice(last - 1, last, ")")


def _open_path(file: FileEditor, call: ast.Call, helper: str) -> None:
    """`path.open(mode)` is `open(path, mode)`."""
    assert isinstance(call.func, ast.Attribute)
    if scope_of(call).owner_of("open"):
        raise Unsafe("`open` is not the builtin here")
    path = file.text(call.func.value) + ", " * bool(_arguments(call))
    file.splice(
        file.span(call)[0], _expect(_CALL_OPENING, file, call.func), f"{helper}(open, {path}"
    )


def _record_option(file: FileEditor, touch: Touch) -> None:
    member = parent(touch.node)
    statement = parent(touch.call or member)
    if touch.action != SET_ATTRIBUTE and touch.call and isinstance(statement, ast.Expr):
        _method_as_argument(file, touch.node, touch.call, ".configure(")
    elif isinstance(statement, ast.Assign) and statement.targets == [member]:
        assert isinstance(member, ast.Attribute)
        names = f"{file.style.string(SET_ATTRIBUTE)}, {file.style.string(member.attr)}"
        value = file.source.text[file.span(member)[1] : file.span(statement)[1]]
        after_equals = file.span(statement)[1] - len(value.lstrip(" \t="))
        file.splice(file.span(touch.node)[1], after_equals, f".configure({names}, ")
        file.wrap(statement, "", ")")
    else:
        raise Unsafe(f"set the option on line {touch.node.lineno} in a statement of its own")


def _realign(file: FileEditor, call: ast.expr) -> None:
    """Keep continuation lines under the opening bracket, if that is where they were."""
    if not isinstance(call, ast.Call) or call.end_lineno == call.lineno:
        return
    arguments = _arguments(call)
    if not arguments or arguments[0].lineno != call.lineno or lines_inside_strings(file.text(call)):
        return
    line_start, first = file.line_start(call.lineno), file.span(arguments[0])[0]
    before = [e for e in file.edits if line_start <= e.start and e.end < first]
    if any("\n" in edit.text for edit in before):
        return
    column = first - line_start
    shift = sum(len(edit.text) - (edit.end - edit.start) for edit in before)
    for line in range(call.lineno + 1, (call.end_lineno or 0) + 1):
        if indent_of(file.source.lines[line - 1]) == " " * column and file.first_time(line):
            offset = file.line_start(line)
            file.splice(offset, offset + max(-shift, 0), " " * shift)
