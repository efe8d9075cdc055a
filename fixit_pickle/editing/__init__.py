"""Edits that rules share. They splice text, so everything outside an edit keeps its bytes."""
