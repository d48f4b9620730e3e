#!/bin/sh
# Builds the simulated GPU libraries, each into its own folder of DIR. Usage: build.sh DIR
set -eu
out=${1:?Usage: build.sh DIR}
cc=${CC:-cc}
if [ "$(uname)" != Linux ] || ! command -v "$cc" >/dev/null; then
  echo "The simulated GPU libraries need Linux and a C compiler ($cc): skipping them." >&2
  exit 0
fi
source=$(dirname "$0")
kernels=$source/../../../../native-bridge/src/main/kernels
# Simulation.java recognises the driver by this file. It appears last, so it also dates the build.
marker=$out/cuda/simulated
if [ -e "$marker" ] && [ -z "$(find "$source" "$kernels" -newer "$marker")" ]; then
  exit 0
fi
jdk=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v javac)")")")}

library() {
  file=$out/$1
  shift
  mkdir -p "$(dirname "$file")"
  "$cc" -std=c11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Werror -fvisibility=hidden -fwrapv \
    -fopenmp-simd -ffp-contract=off -fno-math-errno -I"$kernels" -fPIC -shared -pthread \
    -Wl,-soname,"$(basename "$file")" -Wl,-z,defs -Wl,-Bsymbolic-functions "$@" -o "$file"
}

rm -f "$marker"
driver=$out/cuda/libcuda.so.1
library cuda/libcuda.so.1 -DISA=simulated -I"$jdk/include" -I"$jdk/include/linux" \
  -ftree-vectorize "$source"/cuda/*.c "$source"/cuda/ptx/*.c -lm
library nccl/libnccl.so.2 -ftree-vectorize "$source"/nccl/*.c "$driver" -ldl
# Under names of their own: once loaded as libnccl.so.2, they would answer for the first one too.
library old/libnccl-posing.so -ftree-vectorize "$source"/nccl/*.c "$driver" -ldl
library old/libnccl-2.7.so -DFIXED_VERSION=2708 "$source"/nccl/*.c "$driver"
library cublas/libcublas.so.12 -O3 "$source"/cublas/*.c "$driver"
touch "$marker"
