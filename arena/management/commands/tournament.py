from arena.terminal.list_command import RatingRunCommand
from matches.services.runs.rating_runs import TournamentRequest


class Command(RatingRunCommand):
    help = "Play a round robin or a gauntlet."
    request_class = TournamentRequest
