"""What the site's buttons and action menus do."""
