# The tests read what ablate wrote to a bucket with the real gcloud.
name: ablate-gcloud
channels:
  - conda-forge
  - nodefaults
dependencies:
  - google-cloud-sdk=588.0.0
