"""One file with the database and the artifact store: a ZIP archive that any database can take."""
