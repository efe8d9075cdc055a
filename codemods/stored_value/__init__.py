from fixit_pickle.engine.rule import Rule

RULE = Rule(name="stored-value", summary="", check=lambda project: (), order=50)
