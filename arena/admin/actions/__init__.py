"""The actions behind the admin site's buttons and action menus. `base.Action` explains them."""
