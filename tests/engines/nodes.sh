#!/bin/sh
# A UCI engine with its own idea of `go nodes`. Usage: nodes.sh endless|deaf|deep|shallow|slow|late
while read -r word limit number; do case $word in
  uci) echo uciok;; isready) echo readyok;; quit) exit;;
  stop) [ "$1" = deaf ] || echo "bestmove a2a3";;
  go) case $1:$limit in
        endless:*|deaf:*) continue;;
        deep:*|shallow:movetime) echo "info depth 12 nodes 900000";;
        shallow:*) echo "info depth 1 nodes 20";;
        slow:*) for node in $(seq "$number"); do sleep 0.1; echo "info nodes $node"; done;;
        late:*) [ "$loaded" ] || sleep 1.7; loaded=yes;;
      esac; echo "bestmove a2a3";;
esac; done
