"""Small programs that send an object to a real child process, without the cost of torch."""

import textwrap

from .trees import as_files

EPOCH = """\
import multiprocessing


def show(data):
    print(list(data), flush=True)


def epoch(data):
    worker = multiprocessing.Process(target=show, args=(data,))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
"""


def program(definitions, main="epoch(Data())", **modules):
    """`train.py` has the definitions, then `main` under a guard. Keywords name other modules."""
    body = textwrap.indent(textwrap.dedent(main).strip(), "    ")
    script = f"from epochs import epoch\n{textwrap.dedent(definitions)}\n\n"
    files = {f"{name.replace('__', '/')}.py": text for name, text in modules.items()}
    files |= {"epochs.py": EPOCH, "train.py": f'{script}if __name__ == "__main__":\n{body}\n'}
    return as_files(files)
