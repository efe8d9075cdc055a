from support.trees import findings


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
