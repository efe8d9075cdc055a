"""What `verify` loads into the user's interpreter: Python 3.6+, the standard library alone.

The folder is copied under another name, so nothing in it may import from outside it.
"""
