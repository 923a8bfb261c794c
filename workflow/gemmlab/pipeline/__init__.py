"""Between Snakemake and the rest.

The Snakefile asks a `session` for the `plan` of the config that it was `given`, and `cluster` for resources. Its
rules take `steps`, which on a cluster first look at their `node`. `progress` is what the terminal shows meanwhile.
`internals` holds the little that Snakemake does not document.
"""
