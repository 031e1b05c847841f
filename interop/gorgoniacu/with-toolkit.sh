#!/usr/bin/env bash
# Runs a command, such as `go vet`, with cgo set up for the toolkit that tools/gpu/cuda_toolkit.sh installs.
# Programs link against NVIDIA's stub of the driver, which this adds to it. They bind lazily, since the
# stand-in for the driver lacks most of the functions that gorgonia.org/cu names.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
home=${ORTGO_CUDA_TOOLKIT:-$root/.cache/cuda}
target=$home/targets/x86_64-linux

[[ -e $target/include/cuda.h ]] || "$root/tools/gpu/cuda_toolkit.sh" >&2
[[ -e $target/lib/stubs/libcuda.so ]] ||
	micromamba install --quiet --yes --prefix "$home" --channel conda-forge --no-deps cuda-driver-dev_linux-64=12.0 >&2
CGO_ENABLED=1 CGO_CFLAGS="-O2 -I$target/include -Wno-deprecated-declarations" CGO_LDFLAGS="-L$target/lib/stubs -Wl,-z,lazy" exec "$@"
