"""Everything after training, as pure functions of a run's records.

numbers     selection -> results (a `Line` per task, method and model) -> contests, ratios
content     scores, summary, details and ranking make the `document` tables; charts makes `plots`
rendering   formats, latex, page and drawing
entry       output reports on one run; leaderboard, with blocks, on all the published ones
"""
