from collections import defaultdict

tokenize = lambda s, sep=' ': s.lower().split(sep)  # good enough for now


class Vocab(object):
    def __init__(self, lines, unk=0, tokenizer=tokenize):
        self.tokenizer = tokenizer
        self.bigrams = defaultdict(lambda: defaultdict(lambda: 1))  # add-one smoothing
        freq = defaultdict(int)
        for words in map(tokenizer, lines):
            for a, b in zip(words, words[1:]):
                self.bigrams[a][b] += 1
            for w in words:
                freq[w] += 1
        self.stoi = defaultdict(lambda: unk)
        for i, w in enumerate(sorted(freq, key=lambda w: (-freq[w], w))):
            self.stoi[w] = i
