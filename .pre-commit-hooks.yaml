- id: fixit-pickle
  name: fixit-pickle
  description: Find what fails when worker processes start by spawn, as "can't pickle" errors do.
  entry: fixit-pickle check
  language: python
  files: \.(py|ipynb)$
  # Each run analyses the whole project, so one run is quicker than several side by side.
  require_serial: true
