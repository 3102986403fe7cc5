# From the root of a checkout: rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: graphtap
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    file: build.sh
    env:
      # Behind a proxy, npm needs the user's own certificates.
      NODE_EXTRA_CA_CERTS: ${{ env.get("NODE_EXTRA_CA_CERTS", default="") }}

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.25
    - libprotobuf
    - ninja
    - nodejs
    - pkg-config
  host:
    - cli11
    - eigen
    - fmt
    - giflib
    - icu
    - isa-l
    - leveldb
    - libabseil
    - libboost-devel
    - libcurl
    - libgomp
    - libgrpc
    - libhwy
    - libjpeg-turbo
    - libpng
    - libprotobuf
    - onednn * omp*
    - openssl
    - prometheus-cpp
    - pugixml
    - rapidjson
    - re2
    - snappy
    - spdlog >=1.15
    - tomlplusplus
    - utfcpp
    - zlib
    - zstd
  run:
    - leveldb # It does not add itself, as the other libraries do.
    # graphtap shares one budget of OpenMP threads with oneDNN.
    - onednn * omp*
  ignore_run_exports:
    by_name:
      - libboost # Only its headers are used.

tests:
  - script:
      - graphtap run conf/models/thermostat.pbtxt --init init --target step --logdir logs
      - graphtap cat logs --kind print | grep "room is at"
      - graphtapd --config conf/demo.toml --check
    files:
      source:
        - conf/demo.toml
        - conf/models/

about:
  summary: A model server and flight recorder for tensor graphs
  license: Apache-2.0 AND MIT
  license_file:
    - LICENSE
    - package/LICENSE.txt # That of dygraphs.
