"""What a worker writes to shared memory or a mapped file reaches its parent, as under fork."""

import pytest

from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, rewrite
from support.workers import guarded

SCRIPT = """
    import multiprocessing as mp
    from multiprocessing import shared_memory
    import numpy as np
    class Slots:
        def __init__(self):
            self.block = shared_memory.SharedMemory(create=True, size=48)
            self.arrays = [({}, np.zeros(2))]
    def run(value):
        slots = Slots()
        def fill(slots):
            for array in slots.arrays[0]:
                array[:] = value + np.arange(array.size).reshape(array.shape)
        worker = mp.Process(target=fill, args=(slots,))
        worker.start()
        worker.join()
        print(worker.exitcode, [each.tolist() for each in slots.arrays[0]])
        slots.block.unlink()
    if __name__ == "__main__":
        run(7)
"""
SHARED = [
    "np.frombuffer(mp.Array('d', 6, lock=False))",
    "np.frombuffer(mp.Array('d', 6).get_obj(), offset=16).reshape(2, 2)[::-1]",
    "np.reshape(np.ctypeslib.as_array(mp.RawArray('i', 6)), (2, 3)).transpose()",
    "np.frombuffer(mp.RawArray('d', 6)).reshape(2, 3).T",
    "np.ndarray((2, 2), float, self.block.buf, 8)",
    "np.memmap('out.bin', float, 'w+', 16, (2, 3))[:, 1:]",
    "np.lib.format.open_memmap('out.npy', 'w+', float, (2, 3), True)",
    "torch.zeros(2, 3).share_memory_().t()[1:].numpy()",
]


@pytest.mark.parametrize("array", SHARED)
def test_writes_reach_the_parent(array):
    script = SCRIPT.format(array).replace("\n", "\n    import torch\n", "torch" in array)
    assert_repaired({"train.py": script})


def test_a_global_that_is_handed_over_stays_shared():
    assert_repaired(
        {
            "train.py": """
            import multiprocessing as mp
            import numpy as np
            def fill(index):
                totals[index] = index + 1
            if __name__ == "__main__":
                totals = np.frombuffer(mp.RawArray("d", 3))
                with mp.Pool(2) as pool:
                    pool.map(fill, range(3))
                print(totals)
            """
        }
    )


@pytest.mark.parametrize(
    "call",
    [
        "mp.Process(target=len, args=(np.frombuffer(bytearray(8)),)).start()",
        "mp.Process(target=len, args=(np.frombuffer(mmap(3, 0, access=ACCESS_READ)),)).start()",
        "mp.Pool(1).apply(len, (np.frombuffer(mp.RawArray('d', 1)),))",
    ],
)
def test_what_fork_copies_too_is_left_alone(call):
    imports = (
        "from mmap import ACCESS_READ, mmap\nimport multiprocessing as mp\nimport numpy as np\n"
    )
    assert_untouched({"train.py": f"{imports}if __name__ == '__main__':\n    {call}\n"})


def test_a_loaders_workers_get_no_way_to_write_to_an_existing_file():
    code = """
        import numpy as np
        from torch.utils.data import DataLoader
        def load(workers):
            return DataLoader(np.memmap("rows.bin"), num_workers=workers)
    """
    assert_declined(code, "spawn-hazard", "open the map on first use")


def test_a_write_to_memory_without_a_name_fails_and_is_not_lost():
    script = SCRIPT.format("np.frombuffer(mmap.mmap(-1, 8))").replace(
        "\n", "\n    import mmap\n", 1
    )
    script = script.replace("    def run(", "    sys.stderr = sys.stdout\n    def run(")
    printed = output_of(rewrite(script.replace("import mmap", "import mmap, sys")), "spawn")
    assert "read-only" in printed
    assert printed.endswith("1 [[0.0], [0.0, 0.0]]\n")


@pytest.mark.parametrize(
    "top",
    [
        "base = mp.Array('d', 6)\ngrid = np.ctypeslib.as_array(base.get_obj())\n"
        "grid = grid.reshape(2, 3)",
        "def zeros():\n    return np.frombuffer(mp.RawArray('d', 2))\ngrid = zeros()",
    ],
)
def test_an_array_that_the_import_makes_stays_shared(top):
    top = f"import multiprocessing as mp\nimport numpy as np\n{top}\ndef fill():\n    grid[1] = 7"
    assert_repaired(guarded(top, "in_worker(fill)\nprint(grid)"))


def test_reports_a_file_that_each_workers_import_would_create_again():
    top = (
        "import numpy as np\nout = np.memmap('o', mode='w+', shape=2)\ndef fill():\n    out[1] = 7"
    )
    assert_declined(guarded(top, "in_worker(fill)"), "spawn-hazard", "memory map")
