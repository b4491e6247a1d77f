name: ablate-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - clang-22=22.1.0 # clang-tidy needs the built-in headers of its own release
  - shellcheck=0.11.0
