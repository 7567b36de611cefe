"""The programs that play: their commands, their files and their benches."""
