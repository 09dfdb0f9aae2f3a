"""From records to numbers: selection, summaries, statistics and rankings, unformatted."""
