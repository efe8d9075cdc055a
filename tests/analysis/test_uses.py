import ast

from support.trees import findings, project_of


def test_an_object_is_followed_through_a_method_that_returns_self():
    script = """
        from torch.utils.data import DataLoader

        class Batches:
            def __init__(self):
                self.loader = DataLoader([1], num_workers=1)
            def load_data(self):
                return self
            def __iter__(self):
                yield from self.loader

        for batch in Batches().load_data():
            pass
    """
    assert [finding.place.line for finding in findings(script, "main-guard")] == [11]


def test_a_loop_that_packs_a_value_under_many_keys_is_followed_to_its_end():
    steps = "".join(f"    row = {{'a{n}': row, 'b{n}': row}} if row else row\n" for n in range(12))
    project = project_of(f"row = object()\nwhile row:\n{steps}print(row['a3'].name)\n")
    made = project.modules["train.py"].scope.calls[0]
    uses = project.uses.of(made)
    assert not uses.gap
    assert "row['a3']" in [ast.unparse(use.node) for use in uses.so_far if not use.inside]
