from matches.experiments.race import RaceRequest

from arena.terminal.experiment_command import ExperimentCommand


class Command(ExperimentCommand):
    request_class = RaceRequest
