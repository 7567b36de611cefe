"""Python agents for the tests. The option `fault` makes `Scripted` and `Explorer` misbehave."""

import atexit
import os
import random
import sys
import time


class Instant:
    """An agent that plays random moves, in chess or in any OpenSpiel game."""

    def __init__(self, setup):
        self.rng = random.Random(setup.seed)

    def step(self, state):
        is_chess = hasattr(state, "legal_moves")
        return self.rng.choice(list(state.legal_moves) if is_chess else state.legal_actions())


class First:
    """An agent that plays the first legal action of an OpenSpiel game."""

    def __init__(self, setup):
        pass

    def step(self, state):
        return state.legal_actions()[0]


class Scripted(First):
    """An agent that plays like `First`, unless its option `fault` makes it misbehave.

    "load" raises an error as the agent is loaded. "noisy" writes to stdout, reads stdin and changes
    the state at every step. "raise", "hang", "exit", "illegal", "float" and "none" apply from the
    second step on. The option `journal` names a file in which the agent logs its loading and its
    exit.
    """

    def __init__(self, setup):
        self.fault, self.steps = setup.options.get("fault"), 0
        if journal := setup.options.get("journal"):
            files = {name: path.is_dir() or path.read_text() for name, path in setup.files.items()}
            self.write(journal, f"load {setup.limit.nodes} {files} {setup.options.get('x')}")
            atexit.register(self.write, journal, "exit")
        if self.fault == "load":
            raise OSError("no weights")

    def write(self, journal, line):
        with open(journal, "a") as file:  # noqa: PTH123
            print(line, file=file)

    def step(self, state):
        self.steps += 1
        if self.fault == "noisy":
            print("done 6")
            os.write(1, b"done 6\nraised X\n" * 10_000)
            sys.stdin.read()
            action = super().step(state)
            state.apply_action(action)
            return action
        if self.steps < 2:
            return super().step(state)
        if self.fault == "raise":
            raise ValueError("out of\nideas")
        if self.fault == "hang":
            time.sleep(600)
        if self.fault == "exit":
            os._exit(3)
        return {"illegal": 99, "float": 0.0, "none": None}.get(self.fault, super().step(state))


# This loader is invalid on purpose: what it returns has no `step` method.
def not_a_player(setup):
    return None


def uniform(setup):
    """Return OpenSpiel's own random bot."""
    import pyspiel  # noqa: PLC0415

    return pyspiel.make_uniform_random_bot(setup.player, setup.seed)


def mcts(setup):
    """Return OpenSpiel's MCTS bot, with the node limit as its number of simulations."""
    import numpy as np  # noqa: PLC0415
    from open_spiel.python.algorithms import mcts  # noqa: PLC0415

    rng = np.random.RandomState(setup.seed)
    evaluator = mcts.RandomRolloutEvaluator(1, rng)
    return mcts.MCTSBot(setup.game, 2, setup.limit.nodes, evaluator, random_state=rng)


class Follower:
    """An agent that tracks the game through `restart` and `inform_action`, as some bots do.

    It asserts at each call that its own state agrees with the state that it is given.
    """

    def __init__(self, setup):
        self.game = setup.game

    def restart(self):
        self.state = self.game.new_initial_state()

    def inform_action(self, state, player, action):
        assert (state.history(), player) == (self.state.history(), self.state.current_player())
        self.state.apply_action(action)

    def step(self, state):
        assert state.history() == self.state.history()
        self.state.apply_action(action := state.legal_actions()[0])
        return action


class Late:
    """An agent that reads `setup.player` only in play, and asserts that this player is to move."""

    def __init__(self, setup):
        self.setup = setup

    def step(self, state):
        assert self.setup.player == state.current_player()
        return state.legal_actions()[0]


class Explorer(Instant):
    """An agent that returns training data with each action.

    It plays at random in self-play, and plays the first legal action otherwise. The fault "nan"
    puts NaN into its data. In a game that began with action 0, the fault "corner" raises an error,
    and "corner-illegal" plays action 0 again.
    """

    def __init__(self, setup):
        super().__init__(setup)
        self.training, self.fault = setup.training, setup.options.get("fault")

    def step(self, state):
        import numpy as np  # noqa: PLC0415

        history = state.history()
        if self.fault == "corner" and history[:1] == [0]:
            raise ValueError("the corner is taken")
        if self.fault == "corner-illegal" and history[:1] == [0]:
            return 0
        action = super().step(state) if self.training else state.legal_actions()[0]
        value = np.float32("nan" if self.fault == "nan" else 0.5)
        data = {"after": np.array(history), "value": value, "pid": os.getpid()}
        return np.int64(action), data | {"visits": [{np.int64(action): 1}]}
