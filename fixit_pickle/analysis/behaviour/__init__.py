"""What code does when it runs: its calls, their order, mutations and effects."""
