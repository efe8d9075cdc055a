import sys
from trainer.loop import fit

if (__name__ == "__main__"):  # python -m trainer
    sys.exit(fit(0.1))
