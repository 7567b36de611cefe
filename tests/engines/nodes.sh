#!/bin/sh
# A UCI engine for tests of the check that an engine obeys `go nodes`. Usage: nodes.sh HABIT
#   endless   search until `stop`
#   deaf      never move, not even after `stop`
#   deep      report 900,000 nodes at any limit
#   shallow   report 20 nodes at any limit but `movetime`
#   slow      obey the limit, at ten nodes a second
#   late      take 1.7 seconds over the first search, as if loading a network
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
