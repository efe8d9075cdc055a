loadSize = 4
nThreads = 1  # loader processes
niter = 1
