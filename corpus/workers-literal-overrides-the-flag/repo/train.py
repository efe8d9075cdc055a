from common import load, parse

if __name__ == '__main__':
    print('train', load(parse()))
