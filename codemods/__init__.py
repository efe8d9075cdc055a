"""The built-in rules, one package each. They register as any third party's would."""
