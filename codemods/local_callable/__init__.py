from fixit_pickle.engine.rule import Rule

RULE = Rule(name="local-callable", summary="", check=lambda project: (), order=30)
