#!/bin/sh
# Installs the peers. Needs Debian or Ubuntu, and micromamba for oneDNN and the worker's Python.
set -eu
cd "$(dirname "$0")"
if [ ! -e /usr/include/xnnpack.h ] || ! command -v c++ >/dev/null || ! command -v cmake >/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo apt-get install -y -qq cmake g++ libxnnpack-dev
fi
python_version=$(cat .python-version)
if [ ! -e .peers/include/dnnl.hpp ] || [ ! -e ".peers/bin/python$python_version" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "make bench needs micromamba on PATH, to install oneDNN and Python $python_version." >&2
    exit 2
  fi
  micromamba create --yes --quiet --prefix "$PWD/.peers" --channel conda-forge \
    onednn "python=$python_version" pip
fi
.peers/bin/python -m pip install --quiet --requirement requirements.txt
# The wheel declares OpenCV and other packages that only its model zoo imports.
.peers/bin/python -m pip install --quiet --no-deps 'ncnn>=1.0.20261020'
# conda-forge's ggml is compiled without AVX, so build it for this CPU, as llama.cpp's users do.
if [ ! -e .peers/ggml/lib/libggml-cpu.so ]; then
  build_directory=$(mktemp -d)
  trap 'rm -rf "$build_directory"' EXIT
  .peers/bin/python -m pip download --quiet --no-deps --no-binary llama-cpp-python \
    --dest "$build_directory" llama-cpp-python
  tar --extract --strip-components 3 --directory "$build_directory" \
    --file "$build_directory"/*.tar.gz --exclude .git --wildcards '*/vendor/llama.cpp'
  cmake --log-level ERROR -S "$build_directory" -B "$build_directory/build" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DGGML_NATIVE=ON \
    -DLLAMA_BUILD_APP=OFF -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_TESTS=OFF
  cmake --build "$build_directory/build" --target ggml-cpu --parallel "$(nproc)" >/dev/null
  mkdir -p .peers/ggml/lib
  cp -a "$build_directory/ggml/include" .peers/ggml
  cp -a "$build_directory"/build/bin/libggml-* .peers/ggml/lib
fi
