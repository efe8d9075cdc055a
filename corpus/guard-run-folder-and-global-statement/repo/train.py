import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import current_process

os.makedirs('runs', exist_ok=True)
run_dir = 'runs/exp%d' % len(os.listdir('runs'))
os.mkdir(run_dir)
log = open('latest.log', 'w')
best = 0


def accuracy(epoch):
    return [60, 80, 70][epoch], current_process().name != 'MainProcess'


def validate(epoch):
    global best
    with ProcessPoolExecutor(1) as ex:
        acc, in_worker = ex.submit(accuracy, epoch).result()
    if acc > best:
        best = acc  # new record
    print(epoch, acc, in_worker, file=log, flush=True)


for epoch in range(3):
    validate(epoch)
log.close()
print('best', best, 'in', run_dir, sorted(os.listdir('runs')))
print(open('latest.log').read().splitlines())
