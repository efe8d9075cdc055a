"""What an expression may hold, where a value goes and who calls what, across files."""
