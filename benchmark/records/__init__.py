"""What a run keeps on disk: a record for each fit, and a manifest of the fits asked for."""
