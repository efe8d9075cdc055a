"""One file at a time: trees, scopes, reaching definitions and the word index."""
