"""What may a list, tuple, set or dict hold?"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..library.boundaries import Slot
from ..library.handles import LISTED_MEMBER
from ..library.objects import ITERATORS, MAPPINGS, SEQUENCES
from ..library.values import ADD_ITEM
from ..syntax.nodes import (
    Key,
    constant_key,
    is_scalar,
    keys_match,
    method_call_on,
    parent,
    positional_parameters,
)
from ..syntax.scopes import module_of, scope_of
from .memo import Part, query
from .values import (
    LOST,
    NOTHING,
    Built,
    External,
    Flow,
    Frame,
    Generator,
    Instance,
    Invocation,
    Made,
    Passing,
    StepKind,
    Value,
    frame_of,
    is_unknown,
    merge,
    origin,
    via,
)

_ADDED = "added here", StepKind.ADDED
_TAKING_ANY, _TAKING_BY_KEY = ("builtins.next", "random.choice"), ("get", "pop", "setdefault")
TAKING = _TAKING_ANY + _TAKING_BY_KEY
_FIRST = Slot(0, None)
_MUTABLE_LITERALS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.arg)
_MAPPINGS = MAPPINGS | {"collections.defaultdict", "builtins.dict.fromkeys"}


def is_mapping(value: Value) -> bool:
    if isinstance(value, Built) and isinstance(value.node, ast.arg):
        return value.node is scope_of(value.node).definition.args.kwarg
    if isinstance(value, Built):
        return isinstance(value.node, ast.Dict | ast.DictComp)
    return isinstance(value, Made) and value.name in _MAPPINGS


def is_container(value: Value) -> bool:
    """A list, tuple, set or dict, or the result of an operator, which may be one."""
    if isinstance(value, Built):
        return isinstance(value.node, (*_MUTABLE_LITERALS, ast.Tuple, ast.BinOp))
    return isinstance(value, Made) and (value.name in SEQUENCES or value.name in _MAPPINGS)


def is_row(value: Value) -> bool:
    """One of the tuples that zip, enumerate and items() yield."""
    return isinstance(value, Made) and value.name.endswith(".row")


def _are_pairs(value: Value) -> bool:
    if isinstance(value, Made):
        return value.name in SEQUENCES or value.name.endswith((".zip", ".enumerate", ".items"))
    return isinstance(origin(value), ast.List | ast.Tuple | ast.ListComp | ast.GeneratorExp)


def _is_mutable(value: Value, items: Flow) -> bool:
    node = origin(value)
    if isinstance(node, ast.BinOp):
        # Without items it is arithmetic.
        return bool(items)
    is_tuple = isinstance(node, ast.Tuple) or getattr(value, "name", "") == "builtins.tuple"
    return is_container(value) and not is_tuple


class Containers(Part):
    def subscript(self, node: ast.Subscript, frame: Frame | None) -> Flow:
        flow = self.project.flow
        holders = flow.values(node.value, frame)
        indexed = Invocation(node, (), frame)
        keys: list[Key] = [None]
        if any(is_mapping(h) or isinstance(origin(h), ast.Tuple | ast.List) for h in holders):
            keys = [*(flow.key(node.slice, frame) or keys)]
        flows = []
        for holder, step in holders.items():
            if isinstance(holder, Made) and holder.name in ("builtins.globals", "builtins.vars"):
                flows.append(self._global_named(holder, flow.key(node.slice, frame)))
            elif isinstance(holder, Made) and not (is_container(holder) or is_unknown(holder)):
                name = f"{self.project.library.object_of(holder.name)}.__getitem__"
                known = self.item({holder: step}, None) if "random_split" in name else NOTHING
                flows.append(known or {Made(name if len(name) < 160 else "?", indexed): None})
                if self.project.library.call(name).keeps_receiver:
                    flows += self.added(holder, constant_key(node.slice))
            elif isinstance(node.slice, ast.Slice) and is_container(holder):
                flows.append({holder: step})
            else:
                flows += [self._item(holder, key) for key in keys]
        return merge(flows)

    def _global_named(self, table: Made, names: list[int | str] | None) -> Flow:
        project = self.project
        holders: Flow = {project.imports.value_of(module_of(table.node)): None}
        if table.name == "builtins.vars":
            holders = project.calls.argument(table.invocation, _FIRST).flow
        if names:
            return merge(project.attributes.of(h, str(name)) for h in holders for name in names)
        return merge(project.calls.any_member(holder) for holder in holders)

    def item(self, holders: Flow, key: Key) -> Flow:
        """For a dict, the values."""
        return merge(self._item(holder, key) for holder in holders)

    def iterate(self, holders: Flow) -> Flow:
        return merge(LOST if is_mapping(h) else self._item(h, None) for h in holders)

    @query(NOTHING, LOST)
    def keys(self, mapping: Value) -> Flow:
        """Those that it is made with. Others are next to always strings and numbers."""
        values, node, frame = self.project.flow.values, origin(mapping), frame_of(mapping)
        if isinstance(node, ast.DictComp):
            return values(node.key, frame)
        if isinstance(node, ast.Dict):
            named = (k for k in node.keys if k and not isinstance(k, ast.Constant))
            return merge(values(key, frame) for key in named)
        if not isinstance(mapping, Made):
            return NOTHING
        given = self.project.calls.argument(mapping.invocation, _FIRST).flow
        if mapping.name.endswith(".fromkeys"):
            return self.iterate(given)
        return merge(self.keys(v) if is_mapping(v) else self._of_pairs(v, 0) for v in given)

    def _of_pairs(self, pairs: Value, field: int) -> Flow:
        return self.item(self._item(pairs, None), field)

    def taken_by(self, name: str, invocation: Invocation) -> Flow:
        """The item that `next(it)`, `d.get(key)` or the like returns; nothing for other calls."""
        calls, call = self.project.calls, invocation.node
        if name in _TAKING_ANY:
            return self.iterate(calls.argument(invocation, _FIRST).flow)
        if name.rpartition(".")[2] not in _TAKING_BY_KEY:
            return NOTHING
        holders = {h: s for h, s in self._receivers(invocation).items() if is_container(h)}
        if not holders or not isinstance(call, ast.Call):
            return NOTHING
        known = self.project.flow.key(call.args[0], invocation.frame) if call.args else None
        keys: list[Key] = [*known] if known else [None]
        found = [self.item(holders, key) for key in keys]
        return merge([*found, calls.argument(invocation, Slot(1, None)).flow])

    def _receivers(self, invocation: Invocation) -> Flow:
        call = invocation.node
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            return self.project.flow.values(call.func.value, invocation.frame)
        return NOTHING

    @query(NOTHING, LOST)
    def _item(self, holder: Value, key: Key) -> Flow:
        if isinstance(holder, Built):
            found = merge(self._literal_items(holder.node, holder.frame, key))
        elif isinstance(holder, Made):
            found = self._library_items(holder, key)
        elif isinstance(holder, Generator):
            return merge(self._yielded(holder.frame))
        elif isinstance(holder, Instance):
            return self._instance_items(holder, key)
        elif isinstance(holder, External) and holder.name.endswith(".__dict__"):
            return self.project.calls.any_member(External(holder.name.rpartition(".")[0]))
        else:
            return LOST
        return merge([found, *self.added(holder, key)]) if _is_mutable(holder, found) else found

    def _literal_items(self, node: ast.AST, frame: Frame | None, key: Key) -> Iterator[Flow]:
        values = self.project.flow.values
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            is_exact = isinstance(key, int) and not any(
                isinstance(e, ast.Starred) for e in node.elts
            )
            for index, element in enumerate(node.elts):
                if isinstance(element, ast.Starred):
                    yield self.iterate(values(element.value, frame))
                elif not is_exact or index == key:
                    yield values(element, frame)
        elif isinstance(node, ast.Dict):
            last = dict(zip(map(constant_key, node.keys), node.values, strict=True))
            for name, value in zip(node.keys, node.values, strict=True):
                if constant_key(name) is not None and last[constant_key(name)] is not value:
                    continue
                if name is None:
                    yield self.item(values(value, frame), key)
                elif keys_match(constant_key(name), key):
                    yield values(value, frame)
        elif isinstance(node, ast.DictComp):
            yield values(node.value, frame)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp):
            yield values(node.elt, frame)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult | ast.BitOr):
            for operand in () if is_scalar(node) else (node.left, node.right):
                parts = {v: s for v, s in values(operand, frame).items() if is_container(v)}
                yield self.item(parts, key if isinstance(key, str) else None)
        elif isinstance(node, ast.arg):
            yield from self._packed(node, frame, key)

    def _packed(self, pack: ast.arg, frame: Frame | None, key: Key) -> Iterator[Flow]:
        """The items of a function's `*args` or `**kwargs`."""
        calls, scope = self.project.calls, scope_of(pack)
        function = scope.definition
        named = {p.arg for p in (*function.args.args, *function.args.kwonlyargs)}
        by_keyword = pack is function.args.kwarg
        invocations = list(calls.invocations(scope, frame))
        if not invocations:
            yield LOST
        for invocation, bound in invocations:
            first = len(positional_parameters(function)) - bound
            if key is not None:
                if by_keyword == isinstance(key, str) and key not in named:
                    slot = Slot(None, key) if isinstance(key, str) else Slot(first + key, None)
                    yield calls.argument(invocation, slot).flow
                continue
            for index, (argument, flow) in enumerate(calls.all_arguments(invocation)):
                if argument.is_named:
                    if by_keyword and argument.keyword not in named:
                        yield flow
                elif not by_keyword and (index >= first or argument.passing is Passing.STAR):
                    yield flow

    def _library_items(self, made: Made, key: Key) -> Flow:
        calls, name, invocation = self.project.calls, made.name, made.invocation
        if name == "collections.defaultdict":
            empty_call = invocation._replace(arguments=())
            return merge(
                calls.apply(f, empty_call) for f in calls.argument(invocation, _FIRST).flow
            )
        if name in MAPPINGS:
            inherited = merge(
                self._of_pairs(each, 1) if _are_pairs(each) else self._item(each, key)
                for each in calls.argument(invocation, _FIRST).flow
            )
            if isinstance(key, str):
                return merge([inherited, calls.argument(invocation, Slot(None, key)).flow])
            given = calls.all_arguments(invocation)
            named = (f for a, f in given if a.is_named)
            return merge([inherited, *named])
        if name.endswith(".fromkeys"):
            return calls.argument(invocation, Slot(1, None)).flow
        if name == "multiprocessing.Pipe":
            return {made: None}
        if name == "itertools.chain":
            return merge(self.iterate(flow) for _, flow in calls.all_arguments(invocation))
        if name in SEQUENCES or name in ITERATORS:
            return self.iterate(calls.argument(invocation, _FIRST).flow)
        if name == "builtins.filter":
            return self.iterate(calls.argument(invocation, Slot(1, None)).flow)
        if name == "torch.utils.data.random_split":
            return {Made("torch.utils.data.Subset", invocation): None}
        is_of_group = name.startswith("h5py.File().") and ".attrs" not in name
        if is_of_group and name.endswith((".values", ".items.row")):
            is_name = key == 0 and is_row(made)
            return LOST if is_name else {Made(LISTED_MEMBER, invocation): None}
        if name.endswith(".values"):
            return self.item(self._receivers(invocation), None)
        if name in ("builtins.enumerate", "builtins.zip") or name.endswith(".items"):
            return {Made(f"{name}.row", invocation): None}
        return self._row_item(made, key) if name.endswith(".row") else LOST

    def _row_item(self, row: Made, key: Key) -> Flow:
        """One field of the tuples that zip, enumerate and items() yield."""
        calls = self.project.calls
        if row.name == "builtins.zip.row":
            places = [key] if isinstance(key, int) else range(len(row.invocation.arguments))
            given = (calls.argument(row.invocation, Slot(place, None)).flow for place in places)
            return merge(map(self.iterate, given))
        if key == 0:
            return LOST
        if row.name == "builtins.enumerate.row":
            return self.iterate(calls.argument(row.invocation, _FIRST).flow)
        mappings = self._receivers(row.invocation)
        keys = (self.keys(each) for each in mappings if key is None and is_mapping(each))
        return merge([self.item(mappings, None), *keys])

    def _yielded(self, frame: Frame) -> Iterator[Flow]:
        for node in frame.scope.yields:
            if node.value:
                found = self.project.flow.values(node.value, frame)
                yield self.iterate(found) if isinstance(node, ast.YieldFrom) else found

    def _instance_items(self, instance: Instance, key: Key) -> Flow:
        project, cls = self.project, instance.cls.scope
        fields = project.classes.fields(cls)
        if isinstance(key, int) and key < len(fields):
            return project.attributes.field(instance, fields[key])
        # A dataset's samples are never of interest, and cost much to work out.
        method = project.classes.method(cls, "__getitem__")
        if not method or project.classes.method(cls, "__len__"):
            return LOST
        return project.calls.returned(project.calls.method_frame(method, instance))

    def added(self, holder: Value, key: Key) -> Iterator[Flow]:
        """What is put in after the container was made."""
        flow, site = self.project.flow, origin(holder)
        assert site
        for node in self.project.uses.of_object(site, frame_of(holder)):
            owner, frame = parent(node), self._frame_at(node, frame_of(holder))
            if flow.is_skipped(node, frame):
                continue
            if isinstance(owner, ast.Subscript) and isinstance(owner.ctx, ast.Store):
                if owner.value is node and keys_match(constant_key(owner.slice), key):
                    yield via(flow.bound(owner, frame), owner, *_ADDED)
            elif isinstance(owner, ast.AugAssign) and owner.target is node:
                yield self.item(flow.values(owner.value, frame), None)
            elif method := method_call_on(node):
                yield via(merge(self._added_by(*method, frame, key)), method[1], *_ADDED)

    def _added_by(
        self, method: str, call: ast.Call, frame: Frame | None, key: Key
    ) -> Iterator[Flow]:
        values = self.project.flow.values
        if method in ADD_ITEM and call.args:
            yield values(call.args[-1], frame)
        elif method == "setdefault" and len(call.args) == 2:
            if keys_match(constant_key(call.args[0]), key):
                yield values(call.args[1], frame)
        elif method in ("extend", "update"):
            for argument in call.args:
                yield self.item(values(argument, frame), key if method == "update" else None)
            for keyword in call.keywords:
                if keyword.arg and keys_match(keyword.arg, key):
                    yield values(keyword.value, frame)

    def _frame_at(self, node: ast.AST, frame: Frame | None) -> Frame | None:
        """Carry `self` over from the method that made a container to the one that fills it."""
        method = scope_of(node).function
        if frame and method and method is not frame.scope and isinstance(frame.receiver, Instance):
            if method.owner_class in self.project.classes.mro(frame.receiver.cls.scope):
                return self.project.calls.method_frame(method, frame.receiver)
        return frame
