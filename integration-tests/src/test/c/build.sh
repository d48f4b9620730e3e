#!/bin/sh
# Builds the simulated GPU libraries, into folders of DIR. Usage: build.sh DIR
set -eu
out=${1:?Usage: build.sh DIR}
cc=${CC:-cc}
if [ "$(uname)" != Linux ] || ! command -v "$cc" >/dev/null; then
  echo "The simulated GPU libraries need Linux and a C compiler ($cc): skipping them." >&2
  exit 0
fi
source=$(dirname "$0")
kernels=$source/../../../../native-bridge/src/main/kernels
# Simulation.java recognises a driver by this file. It appears last, so it also dates the build.
marker=$out/cuda/simulated
if [ -e "$marker" ] && [ -z "$(find "$source" "$kernels" -newer "$marker")" ]; then
  exit 0
fi
jdk=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v javac)")")")}

objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

compile() {
  "$cc" -std=c11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Werror -fvisibility=hidden -fwrapv \
    -fopenmp-simd -ffp-contract=off -fno-math-errno -ftree-vectorize -fPIC -pthread \
    -DISA=simulated -I"$kernels" -I"$jdk/include" -I"$jdk/include/linux" "$@"
}

# Compiles sources that several libraries share into one object.
object() {
  file=$objects/$1
  shift
  compile -r "$@" -o "$file"
}

library() {
  file=$out/$1
  shift
  mkdir -p "$(dirname "$file")"
  compile -shared -Wl,-soname,"$(basename "$file")" -Wl,-z,defs -Wl,-Bsymbolic-functions "$@" \
    -lm -ldl -o "$file"
}

# Usage: driver FILE HIDDEN_SYMBOLS OPTIONS...
driver() {
  name=$1
  echo "{ local: $2; };" >"$objects/exports"
  shift 2
  library "$name" -Wl,--version-script="$objects/exports" "$source"/cuda/devices.c "$objects/driver.o" "$@"
}

rm -f "$marker"
{
  object interpreter-32.o "$source"/cuda/ptx/*.c
  object interpreter-64.o -DWARP_SIZE=64 "$source"/cuda/ptx/*.c
  object nccl.o "$source"/nccl/*.c
} &
object driver.o "$source"/cuda/control.c "$source"/cuda/copies.c "$source"/cuda/errors.c \
  "$source"/cuda/launch*.c "$source"/cuda/memory.c "$source"/cuda/streams.c
wait $!

cuda=$out/cuda/libcuda.so.1
driver cuda/libcuda.so.1 cuDevicePrimaryCtxRelease "$objects/interpreter-32.o"
library nccl/libnccl.so.2 "$objects/nccl.o" "$cuda"
# Under names of their own: once loaded as libnccl.so.2, they would answer for the first one too.
library cuda/libnccl-posing.so "$objects/nccl.o" "$cuda"
library old/libnccl-2.7.so -DFIXED_VERSION=2708 "$source"/nccl/*.c "$cuda"
library cublas/libcublas.so.12 -O3 "$source"/cublas/cublas.c "$cuda"

cuda=$out/cuda-10.2/libcuda.so.1
driver cuda-10.2/libcuda.so.1 'cuDevicePrimaryCtxRelease_v2; cuDeviceGetUuid_v2' \
  -DDRIVER_VERSION=10020 "$objects/interpreter-32.o"
library cuda-10.2/libnccl.so.2 -DFIXED_VERSION=2408 "$source"/nccl/*.c "$cuda"
library cuda-10.2/libcublas.so.10 -O3 -DCUBLAS_MAJOR=10 "$source"/cublas/cublas.c "$cuda"

hip=$out/amd/libamdhip64.so.6
driver amd/libamdhip64.so.6 'cu*' -DAMD "$source"/hip/runtime.c "$objects/interpreter-64.o"
library amd/libhiprtc.so.6 "$source"/hip/compiler.c "$hip" \
  -DSHIPPED_PTX="\"$(readlink -f "$kernels/../resources/io/gradring/bridge/kernels.ptx")\""
library amd/librccl.so.1 -DFIXED_VERSION=22105 "$source"/nccl/*.c "$hip"
library amd/libnccl-posing.so "$objects/nccl.o" "$hip"
library amd/libhipblas.so.2 -O3 -DAMD "$source"/cublas/cublas.c "$hip"
touch "$out/amd/simulated" "$out/cuda-10.2/simulated" "$marker"
