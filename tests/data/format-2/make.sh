#!/bin/sh
# Makes the data beside it: `make.sh CHECKOUT PYTHON`, with a checkout of the release to record.
# The engine is a stored shell script, so that the unfinished runs can be finished on any machine.
set -eu
release=$1 python=$2 data=$(cd "$(dirname "$0")" && pwd) work=/tmp/arena-format-2
export ARENA_HOME=$work/home LOGNAME=tester PYTHONPATH=$release
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
arena() { "$python" "$release/manage.py" "$@"; }
last_run() { arena runs --all-pools --json | jq '.[0].id'; }
# Reports the latest run's next COUNT games in pool chess. WINNER is an engine's ID or `draw`.
report() {
    count=$1 winner=$2
    arena shell -v 0 -c "
from django.core.management import call_command
from matches.models import Match, Run
games = Match.objects.filter(batch__run=Run.objects.first(), status='scheduled').order_by('pk')
for _ in range($count):
    match = games.first()
    sides = {match.black_id: 'black', match.white_id: 'white'}
    call_command('report', match.pk, sides.get('$winner', 'draw'))"
}

cat >engine <<'END'
#!/bin/sh
[ "${1-}" = bench ] && echo "1234 nodes 99 nps" && exit
while read -r word rest; do case $word in
  uci) echo "option name Margin type spin default 10 min 0 max 100"; echo uciok;;
  isready) echo readyok;; quit) exit;;
  position) set -- $rest; played=$(($# > 1 ? $# - 2 : 0));;
  go) set -- e2e4 e7e5 d1h5 b8c6 f1c4 g8f6 h5f7; shift $played; echo "bestmove $1";;
esac; done
END
chmod +x engine
echo weights >net.bin
printf '1. e4\n1. e4 e5\n1. e4 e5 2. Qh5\n1. e4 e5 2. Qh5 Nc6\n' >book.pgn
for game in 1-0,60+1 1-0,60+1 0-1,60+1 1-0,40/900 0-1,40/900 1-0,-; do
    printf '[White "Alder 1.0"]\n[Black "Birch"]\n[Result "%s"]\n[TimeControl "%s"]\n\n1. e4 %s\n\n' \
        "${game%,*}" "${game#*,}" "${game%,*}"
done >stubs.pgn

arena pool create 5d
cp "$data/../elo-matchmaker.sqlite3" .
arena import elo-matchmaker.sqlite3 --pool 5d
arena pool create chess --game chess --depth 1 --openings book.pgn
arena register a --pool chess --command ./engine --artifact engine --store --step 1 --meta lr=0.1
for id in b c d; do arena clone a $id; done
arena register by-path --pool chess --command "./engine --net net.bin"
arena import stubs.pgn --pool chess
arena pool update chess --anchor a=2000

# Runs 1 to 3: waves with an excluded game, a tournament and a rating run.
arena run --pool chess --games 6 --quiet
arena exclude "$(arena history --pool chess --limit 1 --json | jq '.[0].id')" --reason "a slow host"
arena disable by-path
arena tournament a b c --rounds 1 --quiet
arena rate --pool chess --games 4 --quiet

# Runs 4 to 6: a gate that crowns, one that is rejected, and a comparison that passes.
arena gate b --against a --games 4 --manual
report 4 b
arena gate c --games 4 --manual
report 4 b
arena compare d a --sprt 0 400 --model logistic --manual
while [ "$(arena comparisons --pool chess --json | jq -r '.[0].verdict')" = null ]; do report 2 d; done

# Runs 7 and 8: a source, whose commit plays and is cloned with another network.
git init -q -b main repo
cp engine repo/engine.sh
git -C repo add .
git -C repo -c user.name=tester -c user.email=tester@localhost commit -qm "Begin" -m "Bench: 1234"
arena source add mine --pool chess --repo repo --artifact net.bin --bench "{out} bench" \
    --build "sh -c 'cp engine.sh {out} && sed s/^/#/ {artifact:net.bin} >>{out}'"
arena compare mine@main a --games 2 --quiet
mkdir new
echo other weights >new/net.bin
arena clone mine@main other-net --artifact new/net.bin
arena compare a a --games 2 --new-option Margin=20 --odds 1 --quiet
# Nothing listens on this port. The source is stored with its password all the same.
arena shell -v 0 -c "
from registry.models import Source
source = Source.objects.get()
source.pk, source.name, source._state.adding = None, 'private', True
source.repo = 'http://tester:open-sesame@127.0.0.1:9/private.git'
source.save()"

# Runs 9 and 10: a controller that returns no record, and a worker that lacks a program.
echo "echo '{\"result\": \"white\"}'" >referee.sh
arena pool create custom --controller "sh referee.sh {white} {black} {seed}"
arena register x --pool custom --command "x --level 1"
arena register y --pool custom --command "y --level 2"
arena run --pool custom --games 4 --quiet
arena pool create absent --game chess --no-book
arena register p --pool absent --command ./absent
arena clone p q
arena run --pool absent --games 1 --quiet || test $? = 1

# Runs 11 to 15 are unfinished: a test in its second stage, an extended one, a half-played
# tuning, a manual gate, and waves that a repeatable API call has started.
arena compare c d --sprt 0 400 --model logistic --then "--depth 2 --games 20" --detach
while [ "$(arena comparisons --pool chess --json | jq -r '.[0].stage')" = 1 ]; do report 2 c; done
report 2 c
arena compare a c --sprt 0 5 --games 2 --detach
report 2 draw
arena extend "$(last_run)" --games 4 --detach
report 2 a
echo "Margin, int, 10, 0, 100, 5, 0.002" >parameters.txt
arena tune a --parameters parameters.txt --games 8 --register tuned --detach
report 4 a
arena gate d --games 4 --manual
report 3 d
token=$(arena token bot --role operator)
arena shell -v 0 -c "
from django.test import Client
from arena import dismissals, probes
from matches.models import Run
from registry.models import Engine
from registry.services import notifications
from registry.services.audit import Actor
from runner.services import checks
headers = {'Authorization': 'Token $token', 'Idempotency-Key': 'one', 'Host': 'localhost'}
body = {'pool': 'chess', 'games': 4, 'batch_size': 2}
assert Client().post('/api/v1/runs/', body, 'application/json', headers=headers).status_code == 201
actor, engine = Actor('tester', 'admin'), Engine.objects.get(pk='a')
dismissals.dismiss(Run.objects.get(pk=10), actor=actor)
probes.keep(engine, checks.of_engine(engine))
notifications.add('json://127.0.0.1:9/', actor=actor)
notifications.announce('Not delivered yet', 'Nothing listens there.', engine.pool)"
arena verify

for view in list "history --limit 999" runs gates comparisons; do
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
