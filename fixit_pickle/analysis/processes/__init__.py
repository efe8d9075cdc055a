"""Process boundaries: what gets pickled, what starts processes and what workers run."""
