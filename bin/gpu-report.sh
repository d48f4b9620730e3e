# shellcheck shell=bash
# Sourced by `gpu-suite --all`, with $root, $jar and $python set. Runs every step, and writes the report.
: "${root:?}" "${jar:?}" "${python:?}"

names=()
declare -A outcomes=() durations=()
# The second by which the steps so far must have ended. What one leaves unused goes to the next.
SECONDS=0 due=0

# Runs one step, and notes its status and seconds. `timeout` leads a process group, which has the executors too.
watch_step() {
  local name=$1 began=$SECONDS status=0
  shift
  timeout --kill-after=2 "$((due > began ? due - began : 1))" "$@" </dev/null >"$logs/$name.out" 2>"$logs/$name.err" &
  group=$! # Not local, since the trap runs after the return.
  trap 'kill -KILL -- "-$group" 2>/dev/null || true' EXIT
  wait "$group" 2>/dev/null || status=$?
  echo "$status $((SECONDS - began))" >"$logs/$name.status"
}

# Usage: start NAME COMMAND... It runs beside the others that start before `finish`.
start() {
  names+=("$1")
  (watch_step "$@") &
}

finish() {
  local name status
  wait
  for name in "${names[@]:${#outcomes[@]}}"; do
    read -r status "durations[$name]" <"$logs/$name.status"
    if [ "$status" = 124 ] || { [ "$status" = 137 ] && [ "$SECONDS" -ge "$due" ]; }; then
      outcomes[$name]=OVERDUE
    elif grep -q '^gpu-suite: .* needs\? ' "$logs/$name.err"; then
      outcomes[$name]='NOT RUN'
    elif [ "$status" != 0 ]; then
      outcomes[$name]=FAILED
    elif grep -q '^Skipped ' "$logs/$name.out"; then
      outcomes[$name]=INCOMPLETE
    else
      outcomes[$name]=passed
    fi
    echo "$name: ${outcomes[$name]} (${durations[$name]} s)"
  done
}

# Usage: step SECONDS NAME COMMAND... It has the host to itself.
step() {
  due=$((due + $1))
  start "${@:2}"
  finish
}

describe_host() {
  if nvidia-smi --query-gpu=index,name,memory.total,driver_version --format=csv 2>/dev/null; then
    nvidia-smi topo --matrix || true
  else
    PATH=$PATH:${ROCM_PATH:-/opt/rocm}/bin rocm-smi --showproductname --showdriverversion --showtopo ||
      echo "Neither nvidia-smi nor rocm-smi finds a GPU"
  fi
  echo "$(nproc) CPUs:$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo)"
  grep MemTotal /proc/meminfo
  uname -srm
  basename "$jar"
  "${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1
  "$python" --version
  "$python" -c 'import torch; print("PyTorch", torch.__version__, "for", *(("HIP", torch.version.hip) if torch.version.hip else ("CUDA", torch.version.cuda)))' || echo "no PyTorch"
}

# The seconds add up to less than ten minutes.
run_steps() {
  local suite=$root/bin/gpu-suite benchmark=$root/bin/benchmark part
  export -f describe_host
  export jar python
  # Nothing is timed in these, and they spend most of their time starting processes.
  due=245
  start host bash -c describe_host
  start contract "$suite" --details testfeed --exclude-tag 'alone|fits'
  start fits "$suite" --details testfeed --include-tag fits
  for part in estimator:estimator faults:faults torch:torch 'others:[!eft]*'; do
    start "python-${part%:*}" env "GRADRING_PYTHON_CASES=${part#*:}" "$suite" --python
  done
  start sanitizer "$suite" --sanitize --include-tag kernels
  finish
  step 28 abort "$suite" --include-tag alone
  export ROUNDS=${ROUNDS:-3}
  for part in 50:perceptron 38:dense 40:sparse 22:kmeans 17:glm 22:tuning 22:trees 28:ddp 30:allreduce; do
    step "${part%:*}" "benchmark-${part#*:}" "$benchmark" gpu "${part#*:}"
  done
  step 55 benchmark-nccl "$benchmark" nccl
}

write_report() {
  local name
  printf '# Gradring on GPUs\n\n%s, in %d seconds. The whole output is in %s.\n\n' "$(date -u '+%F %R UTC')" "$SECONDS" "$logs"
  if grep -qs '^\(This is a \)\?SIMULAT' "$logs"/*.out; then
    printf '**This was a SIMULATION. Nothing here ran on a GPU.**\n\n'
  fi
  printf '## Hardware and versions\n\n'
  { cat "$logs/host.out" && cat "$logs"/*.out | sed -n 's/^Found //p' | sort -u; } | sed 's/^/    /'
  printf '\n## Steps\n\n| Step | Outcome | Seconds |\n|---|---|--:|\n'
  for name in "${names[@]}"; do
    echo "| $name | ${outcomes[$name]} | ${durations[$name]} |"
  done
  for name in "${names[@]}"; do
    if [[ $name = benchmark-* ]]; then
      printf '\n## %s\n\n' "$name"
      sed '/^\(Found\|##\|This is a\) /d' "$logs/$name.out" | sed '/./,$!d'
    fi
    if [[ ${outcomes[$name]} != @(passed|INCOMPLETE) ]]; then
      printf '\n### The last output of %s\n\n' "$name"
      tail --quiet --lines=25 "$logs/$name".{out,err} | cut -c -200 | sed 's/^/    /'
    fi
  done
}

# Succeeds only if every step has passed.
run_all() {
  local report=$1 outcome
  logs=${report%.md}-logs
  mkdir -p "$logs"
  rm -f "$logs"/*.{out,err,status}
  trap 'jobs -p | xargs -r kill; exit 130' INT TERM
  GRADRING_SKIP_BUILD=1 run_steps
  write_report >"$report"
  echo "The report is in $report."
  for outcome in "${outcomes[@]}"; do
    [ "$outcome" = passed ] || return 1
  done
}
