from fixit_pickle.engine.rule import Rule

RULE = Rule(name="spawn-hazard", summary="", check=lambda project: (), order=80)
