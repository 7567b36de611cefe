#!/bin/sh
# A UCI or 5DUCI engine that answers every `go` with the bytes of a file. Usage: recites.sh FILE
while read -r word rest; do case $word in
  uci|5duci) echo "${word}ok";; isready) echo readyok;; go) cat "$1";; quit) exit;;
esac; done
