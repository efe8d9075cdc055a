"""Route the making of an object through a function of the added module."""

import ast

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.editing.editor import Editor

from ..carrying.edit import helper_function
from .sending import Sending


def send(sendings: list[Sending], homes: dict[ast.AST, Home], editor: Editor) -> None:
    for node, name in sendings:
        file, function = editor.file(node), helper_function(homes.get(node), name, node, editor)
        match name, node:
            case "standard_stream", ast.Attribute(attr=stream):
                file.replace(node, f"{function}({file.style.string(stream)})")
            case "made_again", ast.Call(func):
                file.redirect(node, f"{function}({file.text(func)})")
            case "worker_cache", ast.Call(func):
                file.replace(func, function)
            case "map_file", ast.Call(func, [ast.Call(ast.Attribute(opened)) as number, *_]):
                file.replace(func, function)
                file.replace(number, file.text(opened))
            case "shared_file", ast.Call(keywords=keywords):
                kept = (f", newline={file.text(k.value)}" for k in keywords if k.arg == "newline")
                file.wrap(node, f"{function}(", f"{''.join(kept)})")
            case _:
                file.wrap(node, f"{function}(", ")")
