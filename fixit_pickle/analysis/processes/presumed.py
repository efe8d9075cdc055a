"""What counts as sent to workers, although a registry, a config file or a library hides the way."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain

from ..flow.gaps import watched
from ..flow.memo import query
from ..flow.values import Class, Flow, Function, Instance, Made, Value, constants, is_unknown, merge
from ..library.boundaries import NAME_LOADERS, PROCESS, Kind, Slot
from ..library.calls import UNKNOWN_CALL, Keeps, Makes
from ..library.framework_calls import (
    DATA_MODULE,
    GPUS,
    INSTANTIATE,
    MODEL,
    SELF_SENDING_LOADER,
    SETS_TRANSFORM,
    SPAWNING,
    STRATEGIES,
    TRAINER,
)
from ..library.handles import HANDLES
from ..library.objects import LOADER_FUNCTIONS, TRANSFORM_REGISTRIES, TRANSFORM_WORDS
from ..syntax.nodes import (
    Key,
    assigned_expression,
    call_of,
    call_taking,
    constant_key,
    dotted,
    last_name,
    method_call_on,
    parent,
    under_main_guard,
)
from ..syntax.scopes import Scope, inner_scope, module_of, scope_of
from ..syntax.spellings import BUILTIN_EVAL, CALL_KEPT_BY_SELF, CLASS_AFTER_GUARD
from .crossings import Shipment
from .part import ProcessPart

_BY_NAME = ("import_module", "__import__", "__subclasses__", "instantiate", "locate", "metaclass")
_READ_IN_PLACE = "len print enumerate iter isinstance list zip tqdm tqdm.tqdm".split()
_JOINING = ("ConcatDataset", "ChainDataset")
_REPACKAGING = ("random_split", "Subset", *_JOINING)
_OF_TRANSFORMS = re.compile("transform(?!er)|augment", re.IGNORECASE)
_HANDLE_WORDS = frozenset(name.removesuffix("()").rpartition(".")[2] for name in HANDLES)
_PICKLED = "which a loader pickles for its workers"


def _objects_of(cls: Scope, kind: Kind, note: str) -> Shipment:
    return Shipment(kind, cls.node, note, {Instance(Class(cls)): None}, is_assumed=True)


class Presumed(ProcessPart):
    def shipments(self) -> Iterator[Shipment]:
        """No registry or config file names what a unit test makes for itself."""
        return (
            each for each in self._shipments() if not (each.is_assumed and is_in_test(each.node))
        )

    def _shipments(self) -> Iterator[Shipment]:
        classes = self.project.classes
        for cls in classes.derived_from(PROCESS):
            note = "a Process is pickled whole when it starts"
            yield _objects_of(cls, Kind.PROCESS, note)._replace(is_assumed=False)
        for cls in classes.derived_from(SELF_SENDING_LOADER):
            yield _objects_of(cls, Kind.LOADER, "this kind of loader sends itself to its workers")
        note = "a Trainer whose strategy spawns processes pickles its model and its data module"
        for base in (MODEL, DATA_MODULE) if self._may_spawn_trainer() else ():
            yield from (_objects_of(cls, Kind.PROCESS, note) for cls in classes.derived_from(base))
        for shipment in (*self.all_datasets(self._has_untraced_dataset), *self._transforms()):
            stays_home = watched(partial(self._stays_home, inner_scope(shipment.node)))
            if stays_home.gap or not stays_home.so_far:
                yield shipment
        yield from self._transforms_by_name()
        if self._has_untraced_dataset:
            yield from self._library_datasets()
        hidden = chain(self._holders_of_local_code(), self._set_transforms(), self._samples())
        yield from watched(lambda: list(hidden)).so_far
        yield from self._classes_of_stored_data() if self.project.crossings.loaders else ()

    def _classes_of_stored_data(self) -> Iterator[Shipment]:
        """A script defines a class that it never uses so that a pickled file can be loaded."""
        project = self.project
        scripts = project.spelling("__main__", CLASS_AFTER_GUARD)
        for module in scripts if scripts and project.mentioning(".load") else ():
            for name, (binding, *_) in module.scope.bindings.items():
                made = getattr(assigned_expression(binding), "func", binding)
                is_class = isinstance(made, ast.ClassDef) or last_name(made) == "namedtuple"
                if is_class and name not in module.index.names and under_main_guard(binding):
                    note = f"the class of data that is loaded from a file, {_PICKLED}"
                    flow = project.flow.bound(binding)
                    yield Shipment(Kind.LOADER, binding, note, flow, is_assumed=True)

    def _may_spawn_trainer(self) -> bool:
        project = self.project
        if project.callers.of_library(f"{TRAINER}.from_argparse_args"):
            return True
        for trainer in project.callers.of_library(TRAINER):
            given = merge(project.calls.argument(trainer, slot).flow for slot in STRATEGIES)
            names = [str(each) for each in constants(given)]
            if any(map(is_unknown, given)) or any(w in n for w in SPAWNING for n in names):
                return True
            gpus = {} if given else project.calls.argument(trainer, GPUS).flow
            if sum(each in (None, 0, 1) for each in constants(gpus)) < len(gpus):
                return True
        return False

    @cached_property
    def _has_untraced_dataset(self) -> bool:
        argument, loaders = self.project.calls.argument, self.project.crossings.loaders
        flows = (argument(e.invocation, e.boundary.sends[0]).flow for e in loaders)
        return watched(lambda: any(map(self._is_untraced, flows))).so_far

    def _is_untraced(self, dataset: Flow, is_part: bool = False) -> bool:
        for value in dataset:
            if is_of_any_class(value):
                return True
            if isinstance(value, Made) and value.name.endswith(_REPACKAGING) and not is_part:
                slot = Slot(0, "dataset", each=value.name.endswith(_JOINING))
                parts = self.project.calls.argument(value.invocation, slot).flow
                if self._is_untraced(parts, is_part=True):
                    return True
        return not dataset and not is_part

    def all_datasets(self, duck_typed: bool = True) -> Iterator[Shipment]:
        """Each dataset class of the repository, as if it were sent."""
        candidates = [
            *self.project.classes.datasets,
            *(self._duck_typed_datasets() if duck_typed else ()),
        ]
        for cls in dict.fromkeys(candidates):
            note = f"`{cls.name}` is a dataset, {_PICKLED}"
            yield _objects_of(cls, Kind.LOADER, note)._replace(is_dataset=True)

    def _duck_typed_datasets(self) -> Iterator[Scope]:
        classes = self.project.classes
        for module in self.project.mentioning("__getitem__"):
            for scope in module.index.scopes:
                if "__getitem__" in scope.bindings and scope.name.lower().endswith("dataset"):
                    yield from (scope, *classes.subclasses(scope))

    def _transforms(self) -> Iterator[Shipment]:
        """The classes that extend a library's transform, or are registered as one."""
        project = self.project
        found = [*project.classes.making((Makes.TRANSFORM,), *TRANSFORM_WORDS)]
        for module in (m for word in TRANSFORM_REGISTRIES for m in project.mentioning(word)):
            for cls in (scope for scope in module.index.scopes if scope.is_class):
                nodes = (
                    n for each in getattr(cls.node, "decorator_list", ()) for n in ast.walk(each)
                )
                found += [cls] * any(last_name(node) in TRANSFORM_REGISTRIES for node in nodes)
        for cls in dict.fromkeys(found):
            yield _objects_of(cls, Kind.LOADER, f"`{cls.name}` is a transform, {_PICKLED}")

    def _transforms_by_name(self) -> Iterator[Shipment]:
        """The callable classes that have a lambda or a handle, in a file such as `augment.py`.

        With Hydra, also those in other files that only a config file can name.
        """
        project = self.project
        by_config = self._has_untraced_dataset and project.callers.of_library(INSTANTIATE)
        for module in project.mentioning("class"):
            if not (is_named := _OF_TRANSFORMS.search(module.path)) and not by_config:
                continue
            makers = _HANDLE_WORDS.intersection(module.finds(CALL_KEPT_BY_SELF))
            for cls in module.scope.children if makers or module.mentions("lambda") else ():
                if cls.is_class and any(_may_not_pickle(each, makers) for each in cls.walk()):
                    if not project.classes.lookup(cls, "__call__"):
                        continue
                    if not is_named and project.references.of_definition(cls):
                        continue
                    stays_home = watched(partial(self._stays_home, cls))
                    if stays_home.gap or not (stays_home.so_far and project.crossings.loaders):
                        note = f"`{cls.name}` is a transform, {_PICKLED}"
                        yield _objects_of(cls, Kind.LOADER, note)

    def _library_datasets(self) -> Iterator[Shipment]:
        for module in self.project.mentioning("datasets"):
            for call in (call for scope in module.index.scopes for call in scope.calls):
                if last_name(call.func)[:1].isupper() and self._makes(call) is Makes.DATASET:
                    yield self._made_by(call, Makes.DATASET)

    def _makes(self, call: ast.Call) -> Makes | None:
        names = (getattr(v, "name", "") for v in self.project.flow.quick_values(call.func).so_far)
        return next(filter(None, (self.project.library.call(n).makes for n in names)), None)

    def _made_by(self, call: ast.Call, makes: Makes) -> Shipment:
        flow: Flow = {
            v: s for v, s in self.project.flow.values(call).items() if isinstance(v, Made)
        }
        note = f"{makes.value}, {_PICKLED}"
        return Shipment(Kind.LOADER, call, note, flow, makes is not Makes.TRANSFORM, True)

    def _holders_of_local_code(self) -> Iterator[Shipment]:
        """A library's datasets and transforms that take a lambda or the like out of sight."""
        project = self.project
        words = (*TRANSFORM_WORDS, "datasets", "webdataset", "datapipes")
        for module in {
            m: None for word in words + LOADER_FUNCTIONS for m in project.mentioning(word)
        }:
            for scope in (each for each in module.index.scopes if each.is_function):
                if not isinstance(scope.node, ast.Lambda) and not scope.is_local:
                    continue
                if scope.name in LOADER_FUNCTIONS and self._is_for_outsiders(scope):
                    note = f"returned as a `{scope.name}`, {_PICKLED}"
                    flow: Flow = {Function(scope): None}
                    yield Shipment(Kind.LOADER, scope.node, note, flow, is_assumed=True)
                for node in project.references.of_definition(scope):
                    if (name := _given_as(node)) in LOADER_FUNCTIONS and self._leaves_sight(node):
                        note, flow = f"given as `{name}`, {_PICKLED}", project.flow.values(node)
                        yield Shipment(Kind.LOADER, node, note, flow, is_assumed=True)
                    if not (call := call_taking(_outermost_display(node))):
                        continue
                    if (makes := self._makes(call)) and self._leaves_sight(call):
                        if not project.worker_only.only_in_workers(call):
                            yield self._made_by(call, makes)

    def _set_transforms(self) -> Iterator[Shipment]:
        project, note = self.project, f"set on a dataset, {_PICKLED}"
        for word in SETS_TRANSFORM if project.crossings.loaders else ():
            for call in filter(None, map(call_of, project.references.attribute_loads(word))):
                is_own = any(map(project.calls.target_of, project.flow.values(call.func)))
                if call.args and not is_own and not project.worker_only.only_in_workers(call):
                    flow = project.flow.values(call.args[0])
                    yield Shipment(Kind.LOADER, call, note, flow, is_assumed=True)

    def _is_for_outsiders(self, function: Scope) -> bool:
        """Whether it is returned by a function that nothing in sight calls."""
        reads, maker = self.project.references.reads(function.node), function.outer
        is_returned = any(isinstance(parent(read), ast.Return) for read in reads)
        return bool(is_returned and maker and not self.project.callers.of(maker))

    def _samples(self) -> Iterator[Shipment]:
        """Only a defaultdict with a lambda: to work out all of a sample would take too long."""
        project = self.project
        for cls in project.classes.datasets if project.crossings.loaders else ():
            if not cls.module.mentions("defaultdict") or "__getitem__" not in cls.bindings:
                continue
            method = project.classes.method(cls, "__getitem__")
            returned = {each.value for each in method.returns} if method else set()
            for call in method.calls if method else ():
                if last_name(call.func) == "defaultdict" and ast.Lambda in map(type, call.args):
                    if project.uses.first_places(call, returned.__contains__):
                        note = "part of a sample, which a worker pickles to send it back"
                        flow = project.flow.values(call)
                        yield Shipment(Kind.PICKLE, call, note, flow, is_assumed=True)

    @query(False)
    def _leaves_sight(self, made: ast.expr) -> bool:
        """Whether it goes to a library that is not known, or to a caller that a config names."""
        project, reach = self.project, self.project.uses.of(made)
        if any(dotted(call.func) in ("eval", "locals") for call in scope_of(made).calls):
            return True
        for use in reach.so_far:
            chained = method_call_on(use.node)
            call = chained[1] if chained else call_taking(use.node)
            if not call:
                continue
            for name in sorted(project.flow.names(call.func)):
                known = project.library.call(name.removesuffix("().__init__"))
                if known.keeps_receiver if chained else known.keeps is Keeps.ARGUMENTS:
                    if name == INSTANTIATE or (not known.boundary and self._leaves_sight(call)):
                        return True
                elif not chained and known is UNKNOWN_CALL:
                    if not name.startswith("?") or self._has_untraced_dataset:
                        return True
        return bool(reach.gap) and (self._has_untraced_dataset or not project.crossings.all)

    def _stays_home(self, cls: Scope) -> bool:
        """Whether every object of a class is accounted for without the assumption."""
        project = self.project
        is_published = project.tree.is_installable and project.published.is_installed(cls.module)
        if cls.is_local and is_published:
            return False
        constructions = project.callers.constructions(cls)
        if not constructions:
            # A base class that is never built is covered through its subclasses.
            return bool(project.classes.subclasses(cls)) and not self._is_registered(cls)
        if (self._has_untraced_dataset and self._builds_by_name()) or self._is_registered(cls):
            return False
        return all(
            self._is_accounted_for(each.node)
            and not any(map(is_of_any_class, project.flow.quick_values(each.node).so_far))
            for each in constructions
        )

    def _builds_by_name(self) -> bool:
        """Whether the repository may build objects that no visible call accounts for."""
        project = self.project
        return any(map(project.mentioning, _BY_NAME)) or bool(
            project.spelling("eval", BUILTIN_EVAL)
        )

    def _is_registered(self, cls: Scope) -> bool:
        if cls.decorators - {"dataclass"}:
            return True
        references = self.project.references.of_definition(cls)
        return any(self.project.uses.of(node).gap for node in references)

    @query(True, False)
    def _is_accounted_for(self, dataset: ast.expr) -> bool:
        """Whether it reaches only loaders that are in sight, if any."""
        reach = self.project.uses.of(dataset)
        loaders = {each.node for each in self.project.crossings.all if each.name != INSTANTIATE}
        for use in reach.so_far:
            call = call_taking(use.node)
            if isinstance(operation := parent(use.node), ast.BinOp):
                if not self._is_accounted_for(operation):
                    return False
            elif call and call not in loaders and not call_of(use.node):
                word = last_name(call.func)
                if word not in _REPACKAGING and "Sampler" not in word:
                    if dotted(call.func) not in _READ_IN_PLACE:
                        return False
        return not reach.gap


def is_of_any_class(value: Value) -> bool:
    """Unknown, or made from a name in a config file or a string."""
    return is_unknown(value) or getattr(value, "name", "").startswith((INSTANTIATE, *NAME_LOADERS))


def _may_not_pickle(scope: Scope, makers: frozenset[str]) -> bool:
    return isinstance(scope.node, ast.Lambda) or any(
        last_name(call.func) in makers for call in scope.calls
    )


def is_in_test(node: ast.AST) -> bool:
    module = module_of(node)
    has_runner = module.mentions("pytest") or module.mentions("unittest")
    return bool(scope_of(node).function) and has_runner and "test" in module.path


def _given_as(node: ast.expr) -> Key:
    """The keyword, key or attribute that takes it."""
    match parent(node):
        case ast.keyword(name) | ast.Assign([ast.Attribute(attr=name)]):
            return name
        case ast.Assign([ast.Subscript(slice=key)]):
            return constant_key(key)
        case ast.Dict(keys, values) if node in values:
            return constant_key(keys[values.index(node)])
    return None


def _outermost_display(node: ast.expr) -> ast.expr:
    while isinstance(owner := parent(node), ast.List | ast.Tuple):
        node = owner
    return node
