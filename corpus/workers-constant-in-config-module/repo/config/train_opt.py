batchSize = 1
nThreads = 1  # threads for loading data
blasThreads = 1
