"""A resumable grid of runs that ends in a table and a plot."""
