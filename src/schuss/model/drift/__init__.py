"""Whether new rows still look like the training rows.

A `Profile` counts training rows in a few bins for each column. New rows are counted in the same
bins, as a `Tally` that adds up across chunks or requests, and `judge` compares the two.
"""
