#!/bin/sh
# Builds the bridge into DIR/linux-<arch>/libgradring.so. Usage: build.sh DIR
set -eu
cc=${CC:-cc}
if ! command -v "$cc" >/dev/null; then
  echo "No C compiler ($cc): Gradring will run on plain Java loops and TCP, without GPUs." >&2
  exit 0
fi
source=$(dirname "$0")
arch=$("$cc" -dumpmachine | cut -d- -f1)
library=$1/linux-$arch/libgradring.so
if [ -e "$library" ] && [ -z "$(find "$source" "$source/../kernels" -newer "$library")" ]; then
  exit 0
fi
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

# No contraction: ranks on different CPUs must round alike. Integer sums wrap, as NCCL's do.
compile() {
  "$cc" -std=gnu11 -O3 -fPIC -Wall -Wextra -Werror -fvisibility=hidden -fopenmp-simd \
    -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv \
    -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" "$@"
}
loops() {
  isa=$1
  shift
  compile -DISA="$isa" "$@" -c "$source/loops/loops.c" -o "$objects/$isa.o"
  compile -DISA="$isa" "$@" -ffp-contract=fast -c "$source/loops/gemm.c" -o "$objects/gemm-$isa.o"
}

loops baseline
if [ "$arch" = x86_64 ]; then
  loops avx2 -mavx2 -mfma -mf16c
  loops avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
fi
mkdir -p "$(dirname "$library")"
compile -shared -s -Wl,--version-script="$source/exports.map" -Wl,-z,noexecstack \
  "$source"/*.c "$objects"/*.o -ldl -o "$library"
