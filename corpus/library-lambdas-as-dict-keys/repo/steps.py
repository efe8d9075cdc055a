class Step:
    def __init__(self, label, action):
        self.label = label
        self.action = action


GROW = Step("grow", lambda v: v + 4)
SHRINK = Step("shrink", lambda v: v - 1)
BLENDED = [GROW, SHRINK]

KEEP = Step("keep", lambda v: v)
FINAL = [KEEP]
