#!/usr/bin/env bash
# Installs, with micromamba, what `go generate` and the tests of the CUDA provider need: nvcc 12.0, which is
# the oldest that conda-forge has, and the headers of the driver, cuBLASLt and cuDNN. ortgo's users need none of it.
set -euo pipefail
home=${ORTGO_CUDA_TOOLKIT:-$(dirname "${BASH_SOURCE[0]}")/../../.cache/cuda}
mkdir -p "$(dirname "$home")"
home=$(cd "$(dirname "$home")" && pwd)/$(basename "$home")

cmp -s "${BASH_SOURCE[0]}" "$home/installed-by" && exit
rm -rf "$home/installed-by"
micromamba create --quiet --yes --prefix "$home" --channel conda-forge \
	cuda-nvcc-tools=12.0.76 cuda-nvcc-dev_linux-64=12.0.76 cuda-cudart-dev_linux-64=12.0 cuda-cccl_linux-64=12.0
# The libraries themselves are gigabytes, and only a GPU could run them.
for package in libcublas-dev=12.0.1.189 libcudnn-dev=9.10.2.21; do
	micromamba install --quiet --yes --prefix "$home" --channel conda-forge --no-deps "$package"
done
cp "${BASH_SOURCE[0]}" "$home/installed-by"
