"""Learn Connect Four as AlphaGo Zero does: self-play, train, gate, and rate the checkpoints.

    python docs/examples/train_four.py

It needs the extra `openspiel`. If the script is killed, run it again to resume. `arena serve`
shows the learning curve. Set ARENA_HOME to an empty directory to start afresh.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from four_agent import COLUMNS, SHAPE, Floats, features, predict

from arena.client import Arena

AGENT = f"{Path(__file__).with_name('four_agent.py')}:load"
STEPS, GAMES, SIMULATIONS = 4, 700, 32
EPOCHS, BATCH = 3, 32
RATES = np.array([0.008] * COLUMNS + [0.0016])  # for the policy's logits, and for the value


def train(weights: Floats, games: Iterable[dict[str, Any]]) -> None:
    """Fit the policy to the visit counts, and the value to the mean of search value and result."""
    rows, targets = [], []
    for game in games:
        moves = game["opening"] + game["actions"]
        for ply, search in enumerate(game["data"], len(game["opening"])):
            value = ((2 * game["result"] - 1) * (-1) ** ply + search["value"]) / 2
            # The mirror image of a position is a second example.
            rows += [features(moves[:ply]), features([COLUMNS - 1 - c for c in moves[:ply]])]
            targets += [[*search["policy"], value], [*search["policy"][::-1], value]]
    inputs, labels, rng = np.array(rows), np.array(targets), np.random.default_rng()
    for _ in range(EPOCHS):
        for batch in np.array_split(rng.permutation(len(rows)), len(rows) // BATCH):
            errors = labels[batch] - np.column_stack(predict(weights, inputs[batch]))
            np.add.at(weights, inputs[batch], RATES * errors[:, None])


with Arena.local(jobs=2) as arena, tempfile.TemporaryDirectory() as folder:
    pool = arena.pool("four", game="openspiel:connect_four", nodes=SIMULATIONS)
    file = Path(folder, "weights.npy")
    # All that a restart needs is in the arena: the latest step, its weights, and its gate.
    if not (net := pool.latest()):
        np.save(file, np.zeros(SHAPE))
        net = pool.register("step-0", agent=AGENT, files=[file], step=0)
    pool.download(net, file.name, file)
    weights = np.load(file)
    for step in range(net.step or 0, STEPS + 1):
        if step != net.step:
            train(weights, pool.selfplay(games=GAMES, random_plies=4).samples())
            np.save(file, weights)
            net = pool.register(f"step-{step}", agent=AGENT, files=[file], step=step)
        verdict = "promoted" if pool.gate(net).wait().promoted else "rejected"
        print(net, "is", verdict, flush=True)
    pool.rate(error=30).wait()
    print(pool.leaderboard())
