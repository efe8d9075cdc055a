from fixit_pickle.engine.rule import Rule

RULE = Rule(name="worker-count", summary="", check=lambda project: (), order=20)
