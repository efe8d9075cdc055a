"""Writing a plan: commits on a review branch, or files in place."""
