def with_label_noise(base, every):
    class Noisy(base):
        period = every

        def __getitem__(self, i):
            x, y = super().__getitem__(i)
            return x, (1 - y if i % every == 0 else y)  # flip some labels

    return Noisy
