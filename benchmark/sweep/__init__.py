"""Training a suite: plan its fits, pack them into units, run those, and score the results."""
