#!/usr/bin/env bash
# Prints the tutorial's table: each step's least CPU time in five runs, and its speed against step 0.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C
TIMEFORMAT='%3U %3S'

cargo build --quiet --release --bin tally-steps
steps=${CARGO_TARGET_DIR:-../../target}/release/tally-steps
last=$(grep -c '^## Step [1-9]' ../../docs/tutorial.md)
for _ in 1 2 3 4 5; do
  for step in $(seq 0 "$last"); do
    echo -n "$step "
    { time "$steps" "$step" programs/walk.tally >/dev/null 2>&3; } 3>&2 2>&1
  done
done | awk -v last="$last" '
  !($1 in best) || $2 + $3 < best[$1] { best[$1] = $2 + $3 }
  END { for (s = 0; s <= last; s++) printf "step %d  %5.0f ms  %5.1f\n", s, 1000 * best[s], best[0] / best[s] }'
