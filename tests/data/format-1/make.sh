#!/bin/sh
# Makes the data beside it: `make.sh CHECKOUT PYTHON`, with a checkout of the release to record.
# The engine is a stored shell script, so that the unfinished run can be finished on any machine.
set -eu
release=$1 python=$2 data=$(cd "$(dirname "$0")" && pwd) work=/tmp/arena-format-1
export ARENA_HOME=$work/home LOGNAME=tester
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
arena() { "$python" "$release/manage.py" "$@"; }

cat >engine <<'END'
#!/bin/sh
while read -r word rest; do case $word in
  uci) echo uciok;; isready) echo readyok;; quit) exit;;
  position) set -- $rest; played=$(($# > 1 ? $# - 2 : 0));;
  go) set -- e2e4 e7e5 d1h5 b8c6 f1c4 g8f6 h5f7; shift $played; echo "bestmove $1";;
esac; done
END
chmod +x engine
echo weights >net.bin
printf '1. e4\n1. e4 e5\n' >book.pgn
for result in 1-0 1-0 1-0 0-1; do
    printf '[White "Alder 1.0"]\n[Black "Birch"]\n[Result "%s"]\n\n1. e4 %s\n\n' $result $result
done >stubs.pgn

arena pool create 5d
cp "$data/../elo-matchmaker.sqlite3" .
arena import elo-matchmaker.sqlite3 --pool 5d
arena pool create chess --game chess --depth 1 --openings book.pgn
arena register a --pool chess --command ./engine --artifact engine --store
arena clone a b
arena register c --pool chess --command "./engine --net net.bin" --artifact net.bin --disabled
arena import stubs.pgn --pool chess

# Runs 1 to 4: the pool's conditions, a replay of an excluded game, and two other sets of conditions.
arena run --pool chess --games 4 --quiet
first=$(arena history --pool chess --limit 4 --json | jq '.[-1].id')
arena exclude "$first" --reason "a slow host"
arena run --pool chess --games 1 --quiet
arena run --pool chess --games 2 --max-actions 2 --quiet
arena run --pool chess --games 2 --tc 60.0+0.60 --quiet

# A gate at another limit, which this release leaves out of the fit, and an SPRT that crowns.
arena gate a --against b --games 2 --depth 2 || test $? = 3
arena gate b --against a --sprt 0 200 --manual
while [ "$(arena gates --pool chess --json | jq -r '.[0].verdict')" = null ]; do
    arena report $(arena pending --pool chess --json |
        jq -r '.[0] | "\(.id) \(if .white_id == "b" then "white" else "black" end)"')
done

arena pool create custom --controller "echo {\\\"result\\\":\\\"white\\\"} {white} {black}"
arena register x --pool custom --command "x --level 1"
arena register y --pool custom --command "y --level 2"
arena schedule 2 --pool custom
for id in $(arena pending --pool custom --json | jq '.[].id'); do arena report "$id" white; done

# A worker that lacks a program, a repeatable API call, and a run with one result of four.
arena pool create absent --game chess --no-book
arena register p --pool absent --command ./absent
arena clone p q
arena run --pool absent --games 1 --quiet || test $? = 1
token=$(arena token bot --role operator)
arena shell -v 0 -c "
from django.test import Client
headers = {'Authorization': 'Token $token', 'Idempotency-Key': 'one', 'Host': 'localhost'}
body = {'pool': 'chess', 'games': 4, 'batch_size': 2}
assert Client().post('/api/v1/runs/', body, 'application/json', headers=headers).status_code == 201"
arena report "$(arena pending --pool chess --json | jq '.[0].id')" draw
arena verify

for view in list "history --limit 999" runs gates; do
    arena $view --all-pools --json | jq -c "{\"${view%% *}\": .}"
done | jq -sc add | gzip -9n >"$data/views.json.gz"
arena backup backup.zip
install -m 644 backup.zip "$data"
"$python" -c "import sqlite3; sqlite3.connect('home/arena.sqlite3').execute('VACUUM INTO \"plain\"')"
gzip -9n <plain >"$data/arena.sqlite3.gz"
cd "$release"
"$python" -m tests.postgres sh -c '
    DATABASE_URL=$ARENA_TEST_DATABASE_URL "$0" manage.py restore "$2/backup.zip"
    pg_dump --no-owner "$ARENA_TEST_DATABASE_URL" | grep -v "restrict " | gzip -9n >"$1/postgres.sql.gz"
' "$python" "$data" "$work"
