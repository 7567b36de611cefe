#!/bin/sh
# Upload a checkpoint and gate it against the champion, over HTTP alone. Exits 0 if it is promoted.
# Usage: ARENA_URL=... ARENA_TOKEN=... gate_checkpoint.sh PARENT_ID NEW_ID WEIGHTS_FILE [GAMES]
# The parent's command or options refer to its weights as {artifact:net.bin}. Needs curl and jq.
set -eu
new=$2 weights=$3 games=${4:-400}
parent=$(jq -rn --arg id "$1" '$id | @uri')

api() {
    route=$1
    shift
    curl --silent --show-error --fail --globoff --retry 5 \
        -H "Authorization: Token $ARENA_TOKEN" "$ARENA_URL/api/v1/$route" "$@"
}

stored=$(api artifacts/ --upload-file "$weights")
api "engines/$parent/clone/" -H "Idempotency-Key: clone $new" --output /dev/null --data \
    "$(echo "$stored" | jq --arg id "$new" '{id: $id, stored: [{name: "net.bin", sha256}]}')"
gate=$(api gates/ -H "Idempotency-Key: gate $new" --data \
    "$(jq -n --arg id "$new" --argjson games "$games" '{candidate: $id, games: $games}')")

while [ "$(printf %s "$gate" | jq -r .status)" = active ]; do
    sleep 1
    gate=$(api "gates/$(printf %s "$gate" | jq .id)/")
done

verdict=$(printf %s "$gate" | jq -r '.verdict // .status')
echo "$new: $verdict"
printf %s "$gate" | jq --exit-status '.crowned == true' >/dev/null
