"""The whole-repository analysis that every rule asks. It starts at `project.Project`."""
