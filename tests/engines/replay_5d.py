"""A 5DUCI engine that replays one side of a recorded game.

Usage: replay_5d.py RECORDING SIDE [QUIRK]. It fails if a `position` command differs from the
recorded command. QUIRK is a key of `SLOW`, or one of the following:

    busy      answer the first `5ducinewgame` and the first `go` with "busy" messages, and answer
              the first `isready` late
    exit      exit at `go`
    respell   write timeline 0 as +00 in its moves

Any other QUIRK is a line that it prints in place of its answer to `go`.
"""

import json
import sys
import time
from pathlib import Path

path, side, quirk = [*sys.argv[1:], ""][:3]
recording = json.loads(Path(path).read_text())
turns = []
for event in recording["events"]:
    if event.get("to") == side and event["line"].startswith("position"):
        turns.append((event["line"], []))
    elif event.get("from") == side and turns and event["line"] != "bye":
        turns[-1][1].append(event["line"])

# For each quirk that only slows the engine down, the seconds that each command takes.
SLOW = {
    "slow-start": {"setoption": 0.3, "5ducinewgame": 0.8},
    "slow-ready": {"isready": 0.3, "5ducinewgame": 0.8},
    "slow-moves": {"go": 0.2},
}
delays = SLOW.get(quirk, {})
if delays:
    quirk = ""

seen = set()
for line in sys.stdin:
    word = line.split()[0]
    first = word not in seen
    seen.add(word)
    time.sleep(delays.get(word, 0))
    if word == "5duci":
        print("5duciok")
    elif word == "isready" and not (quirk == "busy" and first):
        print("readyok\nreadyok" if quirk == "busy" else "readyok")
    elif word == "5ducinewgame" and quirk == "busy" and first:
        print("info engine is busy, please run 'stop' first")
    elif word == "position":
        recorded, replies = turns.pop(0)
        # One recording abbreviates the standard start, so only its moves can be compared.
        ours = line.strip()
        if "startpos" in recorded:
            recorded, ours = recorded.partition(" moves")[2], ours.partition(" moves")[2]
        assert ours == recorded, ours
    elif word == "go" and quirk == "busy" and first:
        print("info search already running")
    elif word == "go" and quirk == "exit":
        print("info string no weights")
        sys.exit()
    elif word == "go" and quirk == "respell":
        print("\n".join(replies).replace("(0T", "(+00T0"))
    elif word == "go":
        print(quirk if quirk and quirk != "busy" else "\n".join(replies))
    elif word == "quit":
        print("bye")
        break
    sys.stdout.flush()
