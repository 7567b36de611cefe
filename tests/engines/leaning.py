"""An agent for Connect Four that has a number to tune."""

import random


class Leaning:
    """It stacks its stones in one column with the chance `lean`, and the more often the better."""

    def __init__(self, setup):
        self.lean = float(setup.options["lean"])

    def step(self, state):
        legal, own = state.legal_actions(), 6 * state.current_player()
        return own if own in legal and random.random() < self.lean else random.choice(legal)
