from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.strength_requests import GateRequest


class Command(ExperimentCommand):
    request_class = GateRequest
