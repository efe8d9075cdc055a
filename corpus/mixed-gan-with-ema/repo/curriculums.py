FACES = {'dataset': 'Faces', 'path': 'faces.h5', 'levels': 4}
