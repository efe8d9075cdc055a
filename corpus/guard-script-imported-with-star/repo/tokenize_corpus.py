from concurrent.futures import ProcessPoolExecutor
from chars import encode

words = ['cab', 'bad']
with ProcessPoolExecutor(1) as ex:
    encoded = list(ex.map(encode, words))

ALPHABET = 'abcd'
VOCAB_SIZE = len(ALPHABET) + 1  # plus blank
OUT = 'ids.txt'
with open(OUT, 'w') as f:
    f.write(repr(encoded))
