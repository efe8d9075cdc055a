"""Naming the culprit at run time: `verify` watches a program, `explain` reads its traceback."""
