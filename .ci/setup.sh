# shellcheck shell=bash
# What the checks in .ci/run need: programs, Python environments and folders of cases. All of it is kept in .cache/.

readonly cache=$PWD/.cache
readonly python=$cache/venv/bin/python
readonly torch_python=$cache/torch/bin/python
readonly shared=${ORTGO_SHARED:-../shared}
readonly skipped=$cache/skipped.txt
readonly uv_version=0.14.0
declare -rA program_versions=([actionlint]=1.7.12 [golangci-lint]=2.12.2 [shellcheck]=0.11.0)

# need_program NAME: installs a program from conda-forge, and puts it on the PATH.
need_program() {
	local home=$cache/$1-${program_versions[$1]}
	[[ -x $home/bin/$1 ]] ||
		micromamba create --quiet --yes --prefix "$home" --channel conda-forge --no-deps "$1=${program_versions[$1]}"
	PATH=$home/bin:$PATH
}

# need_debian PROGRAM PACKAGE: installs the package, unless the program is there.
need_debian() {
	local sudo=
	command -v "$1" >/dev/null && return
	((EUID == 0)) || sudo=sudo
	$sudo apt-get update -qq
	$sudo apt-get install -qq --no-install-recommends "$2"
}

need_arm64_tools() {
	need_debian qemu-aarch64 qemu-user
	need_debian aarch64-linux-gnu-objdump binutils-aarch64-linux-gnu
}

# need_venv FOLDER REQUIREMENTS: uv installs several times faster than pip does.
need_venv() {
	cat .ci/*requirements.txt | cmp -s - "$1/requirements.txt" && "$1/bin/pip" --version >/dev/null && return
	python3 -m venv --clear "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check "uv==$uv_version"
	"$1/bin/uv" pip install --quiet --no-cache --python "$1" -r "$2"
	cat .ci/*requirements.txt >"$1/requirements.txt"
}

need_python() { need_venv "$cache/venv" .ci/requirements.txt; }

# need_torch takes PyTorch from conda-forge, whose build for the CPU is a tenth the size of PyPI's with CUDA.
need_torch() {
	local home=$cache/torch
	cat .ci/{,pipelines-}requirements.txt | cmp -s - "$home/requirements.txt" && return
	rm -rf "$home"
	need_python
	micromamba create --quiet --yes --prefix "$home" --channel conda-forge \
		python=3.12 pytorch-cpu=2.13.0 'torchvision=0.28.0=cpu*' 'libblas=*=*openblas'
	"$cache/venv/bin/uv" pip install --quiet --no-cache --python "$torch_python" -r .ci/pipelines-requirements.txt
	cat .ci/{,pipelines-}requirements.txt >"$home/requirements.txt"
}

# need_optimum fills a folder for PYTHONPATH, which goes over need_torch's packages: optimum needs an older transformers.
need_optimum() {
	local home=$cache/optimum
	cmp -s .ci/optimum-requirements.txt "$home/requirements.txt" && return
	rm -rf "$home"
	"$cache/venv/bin/uv" pip install --quiet --no-cache --no-deps --python "$torch_python" --target "$home" -r .ci/optimum-requirements.txt
	cp .ci/optimum-requirements.txt "$home/requirements.txt"
}

# need_ortgo replaces the program in one step, since another check may be using it.
need_ortgo() {
	local new=$cache/ortgo.$BASHPID
	go build -o "$new" ./cmd/ortgo
	mv "$new" "$cache/ortgo"
}

# have_shared FILE: tells whether some optional test data is there, and notes it for the summary if it is not.
have_shared() {
	[[ -e $shared/$1 ]] && return
	echo "skipped the cases of $1, which is not in $shared (ORTGO_SHARED)" | tee -a "$skipped"
	return 1
}

# need_cases NAME SOURCE COMMAND...: has the command fill .cache/cases/NAME, given as its last argument,
# unless it did so since the source or the Python packages last changed.
need_cases() {
	local folder=$cache/cases/$1 stamp
	stamp=$(cat "$2" .ci/{setup.sh,requirements.txt,tolerances.txt} | sha256sum)
	[[ -e $folder.stamp && $(<"$folder.stamp") == "$stamp" ]] && return
	rm -rf "$folder" "$folder.stamp"
	mkdir -p "$folder"
	need_python
	"${@:3}" "$folder"
	echo "$stamp" >"$folder.stamp"
}

# widen_tolerances FOLDER: gives the node cases of .ci/tolerances.txt theirs.
widen_tolerances() {
	local name atol
	grep '^[a-z]' .ci/tolerances.txt | while read -r name atol _; do
		echo "{\"atol\": $atol}" >"$1/${name#node/}/data.json"
	done
}

write_suite() {
	"$python" -m tools.cases.onnx_suite "$1"
	widen_tolerances "$1"
}

unpack_suite() {
	tar -xf "$1" -C "$2" --strip-components 1
	widen_tolerances "$2/node"
}

# The functions below add folders to the array cases.

# add_suite adds ONNX's backend tests, from the onnx package.
add_suite() {
	need_cases suite tools/cases/onnx_suite.py write_suite
	cases+=("$cache/cases/suite")
}

# add_older_suite FOLDER...: adds those folders of ONNX 1.22's tests, which have older opsets and models from PyTorch.
add_older_suite() {
	local archive=conformance/onnx-1.22.0.tar.xz
	have_shared "$archive" || return 0
	need_cases older-suite "$shared/$archive" unpack_suite "$shared/$archive"
	cases+=("${@/#/$cache/cases/older-suite/}")
}

# add_awkward adds ordinary models that are easy to get wrong, and some of the kinds in public bug reports.
add_awkward() {
	local name
	for name in awkward reported; do
		have_shared "yardstick/$name.py" || continue
		need_cases "$name" "$shared/yardstick/$name.py" "$python" "$shared/yardstick/$name.py"
		cases+=("$cache/cases/$name")
	done
}
