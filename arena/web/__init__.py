"""The web server's shared parts: the middleware, the admin site object and the chart script."""
