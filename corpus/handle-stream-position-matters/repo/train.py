from torch.utils.data import DataLoader
from stream import CsvStream

if __name__ == '__main__':
    ds = CsvStream('ratings.csv')
    print(ds.columns)
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
