"""Migrating many repositories: sources, clones, pushes, pull requests and a report."""
