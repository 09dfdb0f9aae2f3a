"""Everything after training, as pure functions of a run's records.

`selection` picks one trial per seed, `results` summarises and tests the picks, `tables` and
`charts` describe what to show, `formats`, `page` and `drawing` render it, and `output` and
`leaderboard` write the files.
"""
