"""The plots, tables and numbers of the config's `paper` section, made from records alone.

`rows` gathers those of all `runs`, `selection` picks some, and `values` reduces them.
`plots`, `tables` and `numbers` show those, and `build` writes the files.
"""
