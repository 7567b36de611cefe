#!/bin/sh
# Makes rare.zip, a backup of rare states: `make-rare.sh CHECKOUT PYTHON`, as for make.sh.
set -eu
release=$1 python=$2 data=$(cd "$(dirname "$0")" && pwd) work=/tmp/arena-format-2-rare
export ARENA_HOME=$work/home LOGNAME=tester PYTHONPATH=$release
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
arena() { "$python" "$release/manage.py" "$@"; }
# Reports the waiting games from position FIRST up to LAST as won by WINNER.
report() {
    arena pending --json | jq -r --arg winner "$3" \
        ".[$1:$2][] | \"\(.id) \(if .white_id == \$winner then \"white\" else \"black\" end)\"" |
        while read -r match result; do arena report "$match" "$result"; done
}
bare() { for _ in $(seq "$2"); do printf '[White "%s"]\n[Black "z"]\n\n1-0\n\n' "$1"; done; }

arena pool update default --game chess --depth 1 --no-book
for id in a b; do arena register $id --command ./$id; done

# Run 1: its first stage is extended, and a recount then passes it within its first batch.
arena compare a b --manual --sprt 0 300 --model logistic --alpha 0.2 --beta 0.2 --then "--depth 2"
report 2 8 a
arena stop 1
arena extend 1 --games 20 --detach
report 0 2 b
arena abort match "$(arena history --limit 99 --json | jq '[.[] | select(.status == "reported")][0].id')"
test "$(arena comparisons --json | jq '.[0].stage')" = 2

# Bare results: a file that has grown under another name, and one that adds nothing.
bare x 3 >first.pgn
bare x 5 >grown.pgn
bare y 2 >other.pgn
printf '[Round "1"]\n[White "y"]\n[Black "z"]\n\n1-0\n\n' >round.pgn
cat other.pgn round.pgn >both.pgn
for name in first grown other round both; do arena import $name.pgn; done
arena verify
arena backup rare.zip
install -m 644 rare.zip "$data"
