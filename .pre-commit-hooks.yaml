- id: fixit-pickle
  name: fixit-pickle
  description: Find what fails when worker processes start by spawn, as "can't pickle" errors do.
  entry: fixit-pickle check
  language: python
  files: \.(py|ipynb)$
  # Each run analyses the whole project, so one run is quicker than several side by side.
  require_serial: true
  # Or pre-commit hides what a passing run says: advice, and the files that were skipped.
  verbose: true
- id: fixit-pickle-quick
  name: fixit-pickle (quick)
  description: For a large repository. Reads only the files that imports link to the staged ones.
  entry: fixit-pickle check --quick
  language: python
  files: \.(py|ipynb)$
  require_serial: true
  verbose: true
