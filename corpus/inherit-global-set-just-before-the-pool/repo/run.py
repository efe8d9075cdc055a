from scoring import score_all


def show(results):
    print([score for score, _ in results], all(remote for _, remote in results))


if __name__ == '__main__':
    show(score_all({'a': 1, 'b': 2, 'c': 5}, [('a', 'b'), ('b', 'c')], 2))
    show(score_all({'a': 10, 'b': 20}, [('a', 'b')], 2))
