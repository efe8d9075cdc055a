"""Not a rule: the rewrite with which several rules hand the parent's state to its workers."""
