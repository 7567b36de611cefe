#!/usr/bin/env python3
"""Engine Arena's commands in a checkout. Once installed, they are `arena`."""

from arena.cli import main

if __name__ == "__main__":
    main()
