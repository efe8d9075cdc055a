"""Finding, decoding and parsing the files of a repository."""
