import ast
from tokenize_corpus import *

for ids, _ in ast.literal_eval(open(OUT).read()):
    print(''.join(ALPHABET[i] for i in ids))
