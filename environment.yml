# What ablate is built with. ./dev installs it; the linters are in requirements/lint.yml.
name: ablate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler=2.0.0
  - gxx=15.3.0
  - sysroot_linux-64=2.28 # the oldest glibc that the binary runs on
  - cmake=4.4.4
  - ninja=1.13.2
  - mold=2.40.4
  - ccache=4.14
  - pkg-config=0.29.2
  - patchelf=0.19.2
  - python=3.12.15
  - pip=26.2.1
  - gtest=1.17.0
  - gmock=1.17.0
  - cli11=2.7.2
  - cpp-httplib=0.43.2
  - fmt=12.1.0
  - icu=78.3
  - libarrow=23.0.1
  - libboost-headers=1.91.0
  - libcurl=8.23.0
  - libgoogle-cloud-storage-devel=3.3.0
  - libiconv=1.18
  - libjpeg-turbo=3.2.0
  - libparquet=23.0.1
  - libpng=1.6.59
  - libsentencepiece=0.2.1
  - libutf8proc=2.11.3
  - mimalloc=3.2.7
  - nlohmann_json=3.12.0
  - openssl=3.6.5
  - pcre2=10.47
  - yaml-cpp=0.8.0
  - zlib=1.3.2
  - zstd=1.5.7
