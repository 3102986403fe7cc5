#!/usr/bin/env bash
set -euo pipefail

# conda-forge lacks dygraphs, the dashboard's chart library, so it comes from its makers' npm package.
npm pack dygraphs@2.2.1
echo "f515549becffeb0912b0dffa963f7d42726818ca7ef5605bdd7707995742b7ec  dygraphs-2.2.1.tgz" | sha256sum --check
tar -xf dygraphs-2.2.1.tgz

read -ra conda_settings <<<"$CMAKE_ARGS"
cmake -B build -G Ninja "${conda_settings[@]}" -DCMAKE_INSTALL_PREFIX="$PREFIX" \
  -DGRAPHTAP_TESTS=OFF -DGRAPHTAP_CUDA=OFF -DDYGRAPHS_DIR="$PWD/package/dist"
cmake --build build -j "$CPU_COUNT"
cmake --install build --component programs --strip
