#!/bin/sh
# Compiles the kernels to the checked-in PTX. ISA 6.5 loads on CUDA 10.2 drivers and all later ones.
# Usage: compile-ptx.sh [OTHER_FILE [OPTIONS...]]
set -eu
out=${1:-../resources/io/gradring/bridge/kernels.ptx}
[ $# = 0 ] || shift
cd "$(dirname "$0")"
clang-14 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_60 \
  --cuda-path=/nonexistent -Xclang -target-feature -Xclang +ptx65 \
  -O3 -ffp-contract=off -fno-math-errno -Wall -Wextra -Werror -Wno-unused-function \
  -Wno-pragma-once-outside-header "$@" -S kernels.h -o "$out"
