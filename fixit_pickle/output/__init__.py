"""Reports and plans, written for people and for programs."""
