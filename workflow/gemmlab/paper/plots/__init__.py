"""A plot of any columns. `cells` has its values, `looks` its colours, and `drawing` hands both to a painter."""
