from arena.terminal.list_command import ListCommand
from matches.services.runs.rating_runs import TournamentRequest


class Command(ListCommand):
    help = "Play a round robin or a gauntlet."
    request_class = TournamentRequest
