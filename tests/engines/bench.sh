#!/bin/sh
# Prints a bench result: NODES nodes, at a speed that is less than 100 nodes a second above NPS.
# Usage: bench.sh NPS NODES ARGUMENTS...
# It logs each call in the file $BENCH_JOURNAL, and waits while the file $BENCH_HOLD exists.
nps=$1 nodes=$2
shift 2
[ -z "$BENCH_JOURNAL" ] || echo "$nps $*" >> "$BENCH_JOURNAL"
while [ -e "$BENCH_HOLD" ]; do sleep 0.02; done
echo "$nodes nodes $((nps + $$ % 97)) nps"
