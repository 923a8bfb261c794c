"""A study as one file for an evaluator: `archive` packs it, and `reproduce` measures it afresh."""
