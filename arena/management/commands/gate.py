from arena.terminal.pairs_command import PairsCommand
from matches.services.runs.gate_requests import GateRequest


class Command(PairsCommand):
    help = "Test a candidate against the champion. Exits 0 only if it is promoted."
    request_class, positional = GateRequest, ("candidate",)
