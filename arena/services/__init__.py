"""The site's own services, such as accounts, roles and alerts, which all interfaces share."""
