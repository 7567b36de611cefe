"""The admin site. Every change goes through an action, which calls the service its command does."""
