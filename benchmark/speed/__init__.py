"""`make bench`: covshift timed beside what a user would run instead, in the same run."""
