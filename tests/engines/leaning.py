"""An agent for Connect Four that has one parameter to tune."""

import random


class Leaning:
    """An agent that plays in its own edge column with the probability `lean`, and else at random.

    A higher `lean` wins more games, so a tuning should raise the value.
    """

    def __init__(self, setup):
        self.lean = float(setup.options["lean"])

    def step(self, state):
        legal, own = state.legal_actions(), 6 * state.current_player()
        return own if own in legal and random.random() < self.lean else random.choice(legal)
