"""Hooks in Pool and ProcessPoolExecutor: their tasks, results and errors."""

import itertools
import sys
import traceback
from typing import Any, Callable, Dict, List, Optional, Tuple

from . import failures, fingerprint, places
from .channel import SETTINGS, emit
from .patching import around

Call = Callable[..., Any]

# Tasks can number millions. Those after these go unreported.
MAX_RESULTS = 1000
_results = itertools.count()
_submissions = itertools.count()
# A thread of the pool does the pickling, far from the line that gave it the task.
_sites: Dict[Tuple[str, int], List[places.Place]] = {}


def on_pool(pool: Any) -> None:
    def init(original: Call, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if self._job < MAX_RESULTS:
            _sites["Pool", self._job] = places.stack()

    def set_result(original: Call, self: Any, index: Optional[int], outcome: Any) -> Any:
        if outcome[0]:
            frames = _sites.get(("Pool", self._job), [])
            _report_result(f"Pool call {self._job + 1}", index or 0, outcome[1], frames)
        return original(self, index, outcome)

    for cls in (pool.ApplyResult, pool.IMapIterator):
        around(cls, "__init__")(init)
    for cls in (pool.ApplyResult, pool.MapResult, pool.IMapIterator, pool.IMapUnorderedIterator):
        around(cls, "_set")(set_result)
    around(pool.ExceptionWithTraceback, "__init__")(_task_raised)


def on_executor(futures: Any) -> None:
    @around(futures.ProcessPoolExecutor, "submit")
    def submit(*args: Any, **kwargs: Any) -> Any:
        # Unnamed, as the task's own keywords may be anything.
        original, executor = args[:2]
        number = next(_submissions)
        if number >= MAX_RESULTS:
            return original(*args[1:], **kwargs)
        frames = _sites["ProcessPoolExecutor", executor._queue_count] = places.stack()

        def done(future: Any) -> None:
            if not future.cancelled() and future.exception() is None:
                _report_result("ProcessPoolExecutor", number, future.result(), frames)

        future = original(*args[1:], **kwargs)
        future.add_done_callback(done)
        return future

    around(futures._ExceptionWithTraceback, "__init__")(_task_raised)


def _task_raised(original: Call, self: Any, error: BaseException, tb: Any) -> None:
    failures.in_worker(error)
    original(self, error, tb)


def _report_result(source: str, index: int, value: object, frames: List[places.Place]) -> None:
    if next(_results) < MAX_RESULTS:
        fields = fingerprint.of(source, index, value, frames) if index < SETTINGS["batches"] else {}
        emit("result", may_load="torch.utils.data" in sys.modules, **fields)


def message_parts(message: Any) -> Tuple[str, failures.Roots, Optional[List[places.Place]]]:
    """The boundary that a message is crossing, its parts by name, and who sent it."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())}
    kind = type(message).__name__
    if "_handle_tasks" in callers:
        job, _, func, args, kwds = message
        roots = [("func", func), ("args", args), ("kwds", kwds)]
        if getattr(func, "__module__", "") == "multiprocessing.pool" and len(args) == 1:
            roots = list(zip(("func", "chunk"), args[0]))
        return "Pool", roots, _sites.get(("Pool", job))
    if kind == "_CallItem":
        roots = [("fn", message.fn), ("args", message.args), ("kwargs", message.kwargs)]
        if type(message.fn).__name__ == "partial" and _is_chunked(message.fn.func):
            roots = [("fn", message.fn.args[0]), ("chunk", message.args[0])]
        return "ProcessPoolExecutor", roots, _sites.get(("ProcessPoolExecutor", message.work_id))
    if kind == "_ResultItem":
        return (
            "ProcessPoolExecutor",
            [("result", message.result), ("error", message.exception)],
            None,
        )
    if "worker" in callers and not places.stack() and kind == "tuple" and len(message) == 3:
        return "Pool", [("result", message[2][1])], None
    torch_data = sys.modules.get("torch.utils.data")
    is_in_loader = getattr(torch_data, "get_worker_info", lambda: None)()
    if is_in_loader and kind == "tuple" and len(message) == 2:
        return "DataLoader", [("batch", message[1])], None
    return "Queue or Pipe", [("message", message)], None


def _is_chunked(function: object) -> bool:
    return getattr(function, "__name__", "") == "_process_chunk"
