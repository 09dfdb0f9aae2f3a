"""Tables, figures and pages, as pure functions of the numbers in `analysis`.

entry        output writes or prints one run, and leaderboard/ all the published ones
content      run_report says what a report holds, as the blocks of `document`
sentences    conclusions, captions
tables       scores, details, overview and ranking, on `layout`
charts       charts, trial_charts and ranking_charts give the `plots` that drawing/ lays out
formats      formats, latex and page
"""
