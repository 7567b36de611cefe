"""A GTP engine that plays the moves in its arguments, and then passes.

b=A,B  w=C,D   play these moves as Black and as White
dead=A,B       list these stones as dead, each on a line of its own
knows=X,Y      accept these commands as well as the usual commands
lacks=X        treat the usual command X as unknown
refuses=X      claim to know the command X, but answer X with an error
dies=X         exit at the command X
hangs=X        hang at the command X
work=S         use S seconds of CPU on each `play`
nap=S          sleep for S seconds on each `play`
"""

import sys
import time

habits = dict(word.split("=") for word in sys.argv[1:])


def listed(name):
    """Return the comma-separated values of the argument `name`."""
    return [word for word in habits.get(name, "").split(",") if word]


USUAL = ["known_command", "boardsize", "clear_board", "komi", "play", "genmove", "quit"]
known = {*USUAL, "time_settings", "time_left", "final_status_list", *listed("knows")}
known -= set(listed("lacks"))
scripts = {}
for line in sys.stdin:
    number, command, *arguments = line.split() if line[0].isdigit() else ["", *line.split()]
    if command in ("quit", *listed("dies")):
        break
    if command in listed("hangs"):
        time.sleep(600)
    if command not in known or command in listed("refuses"):
        print(f"?{number} unknown command\n", flush=True)
        continue
    answer = ""
    if command == "known_command":
        answer = str(arguments[0] in known).lower()
    elif command == "clear_board":
        scripts = {colour: iter(listed(colour)) for colour in "bw"}
    elif command == "genmove":
        answer = next(scripts[arguments[0].lower()], "pass")
    elif command == "final_status_list":
        answer = "\n".join(listed("dead"))
    elif command == "play":
        time.sleep(float(habits.get("nap", 0)))
        until = time.process_time() + float(habits.get("work", 0))
        while time.process_time() < until:
            pass
    print(f"={number} {answer}\n", flush=True)
