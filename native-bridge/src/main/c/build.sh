#!/bin/sh
# Builds the bridge into DIR/linux-<arch>/libgradring.so. Usage: build.sh DIR
set -eu
source=$(dirname "$0")
folder=$1
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

# No contraction: ranks on different CPUs must round alike. Integer sums wrap, as NCCL's do.
compile() {
  "$cc" -std=gnu11 -O3 -fPIC -Wall -Wextra -Werror -fvisibility=hidden -fopenmp-simd \
    -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv -fsigned-char \
    -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" "$@"
}
loops() {
  isa=$1
  shift
  compile -DISA="$isa" "$@" -c "$source/loops/loops.c" -o "$objects/$arch-$isa.o" &
  compile -DISA="$isa" "$@" -ffp-contract=fast -falign-loops=64 -c "$source/loops/gemm.c" \
    -o "$objects/$arch-gemm-$isa.o"
  wait $!
}

build_with() {
  cc=$1
  arch=$("$cc" -dumpmachine | cut -d- -f1)
  library=$folder/linux-$arch/libgradring.so
  if [ -e "$library" ] && [ -z "$(find "$source" "$source/../kernels" -newer "$library")" ]; then
    return
  fi
  loops baseline
  if [ "$arch" = x86_64 ]; then
    loops avx2 -mavx2 -mfma -mf16c
    loops avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
  fi
  # glibc 2.34 gave these four new versions. Linked to a stand-in, they bind under any glibc.
  printf 'void %s(void) {}\n' dlopen dlsym dlerror dladdr |
    "$cc" -shared -fPIC -Wl,-soname,libdl.so.2 -x c - -o "$objects/libdl.so"
  mkdir -p "$(dirname "$library")"
  compile -shared -s -Wl,--version-script="$source/exports.map" -Wl,-z,noexecstack \
    "$source"/*.c "$objects/$arch"-*.o "$objects/libdl.so" -o "$library"
}

if command -v "${CC:-cc}" >/dev/null; then
  build_with "${CC:-cc}"
else
  echo "No C compiler (${CC:-cc}): Gradring will run on plain Java loops and TCP, without GPUs." >&2
fi
for cross in x86_64-linux-gnu-gcc aarch64-linux-gnu-gcc; do
  if command -v "$cross" >/dev/null; then build_with "$cross"; fi
done
