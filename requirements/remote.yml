# `ablate image` runs crane, and the tests send mail to mailpit.
name: ablate-remote
channels:
  - conda-forge
  - nodefaults
dependencies:
  - crane=0.21.6
  - mailpit=1.30.1
