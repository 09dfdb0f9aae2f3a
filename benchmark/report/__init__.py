"""Everything after training, as pure functions of a run's records.

numbers     selection -> results (a `Summary` per task, method and model) -> paired, ratios
content     scores, overview, details and ranking make the `document` tables; charts makes `plots`
rendering   formats, latex, page and drawing
entry       output reports on one run; leaderboard, with blocks, on all the published ones
"""
