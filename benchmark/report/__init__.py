"""Tables, figures and pages, as pure functions of the numbers in `analysis`.

entry        output writes or prints one run; leaderboard, with blocks, all the published ones
content      run_report and board say what a report holds, as the blocks of `document`
sentences    conclusions, captions
tables       scores, details, overview, ranking, tracks, shift, choices, costs, on `layout`
charts       charts, trial_charts and ranking_charts, as the numbers of `plots`
drawing      figures lays a chart out on a `canvas`, with row_plots, point_plots and heat_map
formats      formats, latex, page, svg and printing
"""
