import multiprocessing as mp
import pickle


def encode(vocab, line):
    print([vocab.stoi[w] for w in vocab.tokenizer(line)])
    print(vocab.bigrams['the']['cat'], vocab.bigrams['dog']['sat'])
    print(mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    with open('vocab.pkl', 'rb') as f:
        p = mp.Process(target=encode, args=(pickle.load(f), 'The DOG sat'))
    p.start()
    p.join()
