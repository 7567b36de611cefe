from arena.terminal.pairs_command import PairsCommand
from matches.services.runs.gate_requests import CompareRequest


class Command(PairsCommand):
    help = "Test one engine against another, with no title or Elo at stake."
    request_class, positional = CompareRequest, ("new", "base")
