"""Small UCI chess engines of clearly different strength, for the demo and the tests."""

LEVELS = {
    "random": "any legal move",
    "greedy": "the best capture, with no thought for the reply",
    "careful": "two plies deep",
    "planner": "two plies deep, then on until the captures end, with a feel for squares",
}
