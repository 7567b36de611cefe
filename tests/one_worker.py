"""Play the games queued in ARENA_HOME with one worker in this process, where a debugger works.

Run this script as `python -m tests.one_worker`. It exits once there is nothing left to play.
"""

import os

import django


def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
    django.setup()
    from runner import tasks  # noqa: PLC0415 (models can be imported only after the setup)
    from runner.services import workers  # noqa: PLC0415

    loop = tasks.process_loop(workers.WorkerConfig(workers.own_name(), jobs=1))
    loop.source.sign_on()
    try:
        loop.play_for(float("inf"))
    finally:
        loop.engines.close_idle(0)
        loop.source.sign_off()


if __name__ == "__main__":
    main()
