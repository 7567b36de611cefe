"""The app that plays the games: workers, the referee, and the services that hand out jobs."""
