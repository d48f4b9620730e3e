#!/usr/bin/env bash
# Spark's discovery script. It names GPUs by UUID: their numbers differ between nvidia-smi, CUDA and containers.
set -euo pipefail
uuids=$(nvidia-smi --query-gpu=uuid --format=csv,noheader | sed 's/.*/"&"/' | paste -sd, -)
echo "{\"name\": \"gpu\", \"addresses\": [$uuids]}"
