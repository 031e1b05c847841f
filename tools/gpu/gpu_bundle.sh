#!/usr/bin/env bash
# Builds a folder, by default .cache/gpu, that tests and times ortgo on a linux/amd64 machine with a GPU.
# That machine needs Python with the packages that the bundle's scripts import, but neither Go nor a network. There:
#
#   python3 FOLDER/gpu_run.py --help
#
# The test data is read from $ORTGO_SHARED, by default ../shared.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
out=$(realpath -m "${1:-$root/.cache/gpu}")
cd "$root"
readonly shared=${ORTGO_SHARED:-../shared} most_mib=60
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64

# build_tests GROUP PACKAGE...: builds the test programs of the packages that have tests.
build_tests() {
	local group=$1 package name
	shift
	for package in $(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "$@"); do
		name=${package#*/ortgo/}
		name=${name//internal\//}
		name=${name#providers/}
		go test -c -vet=off -ldflags='-s -w' -o "$programs/$group/${name//\//-}" "$package"
	done
}

go build -ldflags='-s -w' -o "$programs/ortgo" ./cmd/ortgo
# The generator and the finder of the toolkit read the sources, which stay here.
mapfile -t packages < <(go list ./providers/cuda/... | grep -Ev '/(ptxgen|toolkit)$')
build_tests gpu "${packages[@]}"
mapfile -t packages < <(go list -f '{{if .SFiles}}{{.ImportPath}}{{end}}' ./...)
build_tests cpu "${packages[@]}"
interop/gorgoniacu/with-toolkit.sh go -C interop/gorgoniacu test -c -ldflags='-s -w' -o "$programs/gpu/gorgoniacu"

mkdir -p "$out/yardstick"
# The programs are much alike, so a dictionary that spans several makes each further one small.
tar -C "$programs" --sort=name -c . | xz --threads=1 --lzma2=preset=1,dict=64MiB >"$out/programs.tar.xz"
install -m 644 "$shared"/yardstick/*.py "$out/yardstick"
install -m 644 "$shared"/conformance/onnx-*.tar.xz "$out/conformance.tar.xz"
install -m 644 tools/gpu/gpu_*.py .ci/tolerances.txt "$out"
# The bundle has the suite of ONNX 1.22, so the failures that are marked for anything else are left out.
grep -E '^[^[]*$|\[1\.22\]' .ci/known-failures.txt >"$out/known-failures.txt"
git describe --always --dirty >"$out/commit.txt"

mib=$(du -sm --apparent-size "$out" | cut -f1)
echo "$out: $mib MiB"
((mib < most_mib)) || { echo "that is not under $most_mib MiB" >&2; exit 1; }
