ROOT = 'images'
