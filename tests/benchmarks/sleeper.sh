#!/bin/sh
# A UCI engine that uses no CPU, for games of one move: `sleeper.sh SEED SHORTEST`. By its seed it
# sleeps from SHORTEST seconds to 17 times as long, spread evenly on a logarithmic scale.
while read -r command _; do
    case $command in
        uci) echo uciok ;;
        isready) echo readyok ;;
        go) sleep "$(awk "BEGIN { print $2 * exp(($1 % 100) / 35) }")"; echo "bestmove e2e4" ;;
        quit) exit ;;
    esac
done
