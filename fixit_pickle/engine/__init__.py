"""Rules, their findings, and the plan that turns fixes into commits."""
