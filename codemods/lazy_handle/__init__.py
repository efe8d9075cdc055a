from fixit_pickle.engine.rule import Rule

RULE = Rule(name="lazy-handle", summary="", check=lambda project: (), order=40)
