#!/bin/sh
# Usage: bench.sh NPS NODES ARGUMENTS... Prints a speed that varies by less than 100 nodes a second.
nps=$1 nodes=$2
shift 2
[ -z "$BENCH_JOURNAL" ] || echo "$nps $*" >> "$BENCH_JOURNAL"
while [ -e "$BENCH_HOLD" ]; do sleep 0.02; done
echo "$nodes nodes $((nps + $$ % 97)) nps"
