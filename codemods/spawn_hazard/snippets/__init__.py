"""Code that goes into a user's repository. The tool reads it, and never imports it."""
