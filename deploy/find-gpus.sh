#!/usr/bin/env bash
# Spark's discovery script, for NVIDIA's and AMD's GPUs. It names them by UUID: their numbers differ
# between the vendors' tools, their runtimes and containers.
set -euo pipefail

nvidia() {
  nvidia-smi --query-gpu=uuid --format=csv,noheader
}

# A GPU without a UUID shows GPU-XX, and gets its number.
amd() {
  PATH=$PATH:${ROCM_PATH:-/opt/rocm}/bin rocminfo |
    awk '$1 == "Uuid:" && $2 ~ /^GPU-/ { print $2 == "GPU-XX" ? count + 0 : $2; count++ }'
}

if ! gpus=$(nvidia 2>/dev/null) && ! gpus=$(amd); then
  echo "Neither nvidia-smi nor rocminfo lists a GPU. nvidia-smi says: $(nvidia 2>&1)" >&2
  exit 1
fi
echo "{\"name\": \"gpu\", \"addresses\": [$(sed -n 's/..*/"&"/p' <<<"$gpus" | paste -sd, -)]}"
