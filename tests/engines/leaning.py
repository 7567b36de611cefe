"""An agent for Connect Four that has a number to tune."""

import random


class Leaning:
    """It takes the middle column with the chance `lean`, and the more often the better."""

    def __init__(self, setup):
        self.lean = float(setup.options["lean"])

    def step(self, state):
        legal = state.legal_actions()
        return 3 if 3 in legal and random.random() < self.lean / 2 else random.choice(legal)
