import pickle
from text import Vocab

with open('vocab.pkl', 'wb') as f:
    pickle.dump(Vocab(['The cat sat', 'the cat ran'], unk=-1), f)
