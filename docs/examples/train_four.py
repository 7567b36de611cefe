"""Learn Connect Four by self-play, gate each checkpoint, and rate them all.

    python docs/examples/train_four.py

It needs the extra `openspiel`. Set ARENA_HOME to an empty directory to start afresh.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyspiel
from four_agent import SIZE, features

from arena.client import Arena

AGENT = f"{Path(__file__).with_name('four_agent.py')}:load"
CHECKPOINTS = (0, 100, 600, 4000)
RATE, EXPLORATION = 0.004, 0.1


def train() -> Iterator[tuple[int, Path]]:
    """Temporal-difference learning. Yields the games played so far, and the saved table."""
    game, lot = pyspiel.load_game("connect_four"), np.random.default_rng(1)
    table = lot.normal(0, 0.001, SIZE)
    with tempfile.TemporaryDirectory() as folder:
        for step in range(CHECKPOINTS[-1] + 1):
            if step in CHECKPOINTS:
                np.save(checkpoint := Path(folder, "table.npy"), table)
                yield step, checkpoint
            state, chosen = game.new_initial_state(), []
            while not state.is_terminal():
                columns = state.legal_actions()
                entries = features(state.history(), columns)
                explores = lot.random() < EXPLORATION
                best = lot.integers(len(columns)) if explores else table[entries].sum(1).argmax()
                chosen.append(entries[best])
                state.apply_action(columns[best])
            # Backwards from the last mover's win or draw. One side's gain is the other's loss.
            target = abs(state.returns()[0])
            for entry in reversed(chosen):
                value = np.tanh(table[entry].sum())
                table[entry] += RATE * (target - value)
                target = -(target + value) / 2


with Arena.local(jobs=2) as arena:
    pool = arena.pool("four", game="openspiel:connect_four")
    for step, checkpoint in train():
        net = pool.register(f"step-{step}", agent=AGENT, files=[checkpoint], step=step)
        print(net, "is promoted" if pool.gate(net).wait().promoted else "is rejected")
    pool.rate(error=30).wait()
    print(pool.leaderboard())
