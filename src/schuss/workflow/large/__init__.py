"""Training on a table that does not fit in memory.

A random sample stays in memory and goes through the ordinary `Job`: it plans the features, checks
for leaks, validates and calibrates. Whatever needs every row is a map over the table's parts.

The split and the test scores take other methods here than in memory, where sorting every row is
faster and gives an exact AUC. Both choose the very same test rows.
"""
