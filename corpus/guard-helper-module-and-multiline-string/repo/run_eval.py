#!/usr/bin/env python
"""Score the prompts."""
from engine import Evaluator

ev = Evaluator(jobs=1)
scores = ev.run(["""Question: two plus two?
Answer:""", '', 'one \
line'])
for words, chars, in_worker in scores:
    print(f"""words: {words}
  chars: {chars}
worker: {in_worker}""")
# that's all
