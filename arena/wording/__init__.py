"""Words that the commands, the API and the site share."""
