"""The queue: hands games to workers and outside controllers, under leases that expire."""
