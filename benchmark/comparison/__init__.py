"""`compare` and `predict`: which method to use on a user's own table, and why."""
