from fixit_pickle.engine.rule import Rule

RULE = Rule(name="state-dict", summary="", check=lambda project: (), order=10)
