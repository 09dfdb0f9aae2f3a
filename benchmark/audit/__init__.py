"""`make audit`: how often the claims of `compare` and `predict` hold where the truth is known."""
