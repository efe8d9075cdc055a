"""Repairs "can't pickle" failures in training code that was written for fork."""
