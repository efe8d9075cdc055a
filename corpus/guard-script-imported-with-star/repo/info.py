from tokenize_corpus import VOCAB_SIZE as V

print('output units:', V)
