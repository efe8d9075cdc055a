from common import load, parse

if __name__ == '__main__':
    opt = parse()
    opt.nThreads = 1   # keep the outputs in order
    opt.batchSize = 1
    print('test', load(opt))
