from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.strength_requests import CompareRequest


class Command(ExperimentCommand):
    request_class = CompareRequest
