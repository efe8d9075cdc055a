# In[1]:
from torch.utils.data import DataLoader, Dataset, get_worker_info

print('loading data')


class Ramp(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, i):
        return i


# In[2]:
ds = Ramp()
total = 0
for batch in DataLoader(ds, batch_size=2, num_workers=1):
    total += int(batch.sum())  # quick look
print('total', total)

# In[3]:
import math

PAD = -1


def collate(items):
    return [math.factorial(i) for i in items] + [PAD, get_worker_info() is not None]


for batch in DataLoader(ds, batch_size=2, num_workers=1, collate_fn=collate):
    print(batch)
