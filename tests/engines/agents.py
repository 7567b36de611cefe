"""Python agents. The option `fault` makes `scripted` misbehave."""

import atexit
import os
import random
import sys
import time


class Instant:
    """Plays any game at random."""

    def __init__(self, setup):
        self.lot = random.Random(setup.seed)

    def step(self, state):
        is_chess = hasattr(state, "legal_moves")
        return self.lot.choice(list(state.legal_moves) if is_chess else state.legal_actions())


class First:
    def __init__(self, setup):
        pass

    def step(self, state):
        return state.legal_actions()[0]


class Scripted(First):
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


def not_a_player(setup):
    return None


def uniform(setup):
    import pyspiel  # noqa: PLC0415

    return pyspiel.make_uniform_random_bot(setup.player, setup.seed)


def mcts(setup):
    import numpy as np  # noqa: PLC0415
    from open_spiel.python.algorithms import mcts  # noqa: PLC0415

    lot = np.random.RandomState(setup.seed)
    evaluator = mcts.RandomRolloutEvaluator(1, lot)
    return mcts.MCTSBot(setup.game, 2, setup.limit.nodes, evaluator, random_state=lot)


class Follower:
    """Knows the game only from what it is told, as some of OpenSpiel's bots do."""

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
    def __init__(self, setup):
        self.setup = setup

    def step(self, state):
        assert self.setup.player == state.current_player()
        return state.legal_actions()[0]


class Explorer(Instant):
    """Plays at random in self-play and the first action otherwise, and returns data with it."""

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
