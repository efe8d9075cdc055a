from fixit_pickle.engine.rule import Rule

RULE = Rule(name="main-guard", summary="", check=lambda project: (), order=90)
