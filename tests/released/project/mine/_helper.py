INNER = "macros"
