"""The page that shows pictures spreading, with the routes and queries that only it needs."""
