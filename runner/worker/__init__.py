"""The code that plays a `JobSource`'s jobs on one host. It uses neither Django nor the database."""
