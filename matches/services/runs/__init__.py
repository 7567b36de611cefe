"""Services that start runs, move them forward, and pause, resume, stop or abort them.

A run is an order to play games, such as a comparison or a tournament. To follow a comparison from
its request to its verdict, read these modules in order:

1. `experiment_runs` checks the request, and saves the run with its stages.
2. `stages` schedules a stage's games as `Match` rows, and reads their results.
3. `playing` leases those matches to whoever plays them.
4. `progress` is called after results are stored, and takes the run's next step if one is due.
5. `driver` defines that step: count the results, then schedule more games or end the run.
6. `kinds.compare` adds what is particular to a comparison. `kinds` has the base class.
"""
