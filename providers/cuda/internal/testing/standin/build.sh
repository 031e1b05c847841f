#!/usr/bin/env bash
# Builds the stand-in for the CUDA driver, unless it is current, and prints its folder. It is for tests only:
#
#   LD_LIBRARY_PATH=$(providers/cuda/internal/testing/standin/build.sh) ortgo check --provider cuda DIR
#
# The folder's subfolder "libraries" has stand-ins for the libraries that come with the toolkit.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "${BASH_SOURCE[0]}")"
root=$(cd ../../../../.. && pwd)
toolkit=${ORTGO_CUDA_TOOLKIT:-$root/.cache/cuda}
version=$({ cat build.sh ./*.cc ./*.h libraries/* </dev/null; pwd; } | sha256sum | cut -c1-16)
out=$root/.cache/standin/$version
flags=(-std=gnu++17 -O2 -march=native -fPIC -shared -fvisibility=hidden -fno-strict-aliasing -Wall -Werror -Wno-unknown-pragmas
	-Wno-unused-function -Wno-maybe-uninitialized -isystem "$toolkit/targets/x86_64-linux/include" -isystem "$toolkit/include")

mkdir -p "$out/libraries"
exec 9>"$out/lock"
flock 9
if [[ ! -x $out/compile ]]; then
	g++ "${flags[@]}" -Wl,-soname,libcuda.so.1 -o "$out/libcuda.so.1" ./*.cc -ldl >&2
	for source in libraries/*.so.*.cc; do
		name=$(basename "$source" .cc)
		g++ "${flags[@]}" -Wl,-soname,"$name" -o "$out/libraries/$name" "$source" "$out/libcuda.so.1" >&2
	done
	# The stand-in calls this for each module. A misaligned access, which would fault on a GPU, is reported.
	cat >"$out/compile" <<-END
		#!/usr/bin/env bash
		cd "\$(dirname "\$0")" && exec 9>"\$3.lock" && flock 9 || exit
		[[ -e \$3 ]] && exit
		g++ ${flags[*]@Q} -fsanitize=alignment,bounds -fno-sanitize-recover=all -D__CUDA_ARCH__="\${2}0" \\
			-o "\$3.part" -x c++ ${PWD@Q}/../../kernels/"\$1" -x none libcuda.so.1 && mv "\$3.part" "\$3"
	END
	chmod +x "$out/compile"
fi
echo "$out"
