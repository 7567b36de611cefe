"""Child processes: guarded, read in bounded memory, and talked to in lines."""
