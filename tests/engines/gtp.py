"""A GTP engine that plays the moves that it is given, and then passes.

b=A,B  w=C,D   its moves with the black and with the white stones
dead=A,B       the stones that it calls dead, each on a line of its own
knows=X,Y      more commands that it accepts; `lacks=X` takes one away
refuses=X      a command that it knows and yet refuses; `dies=X` exits there, and `hangs=X` hangs
work=S         use S seconds of CPU on each `play`; `nap=S` sleeps
"""

import sys
import time

habits = dict(word.split("=") for word in sys.argv[1:])


def listed(name):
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
