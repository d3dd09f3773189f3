"""The JAX front end. Each module imports only those above it in this list.

    options       the options of `unmat.jax.jit`
    primitives    the primitive that holds a function's jaxpr, and two small ones
    jaxprs        copying, inlining and pruning jaxprs
    selections    short slices of sorts, and `approx_top_k`, in terms of `top_k`
    warning       warnings that name the user's line
    importer      equations as ops of the dialect
    partition     asking the compiler about a jaxpr
    recipes       the equations of a large value, and moving them into backward
    scans         stacking small values in a scan, in place of large ones
    bodies        moving recipes into loops and branches, and planning those
    plan          the steps of a jaxpr, and the programs of its regions
    lowering      regions as calls through XLA's foreign function interface
    transforms    the rules for derivatives and `vmap`
    interpreters  the rules for `checkify`, `jet` and `sparsify`
    explain       `unmat.explain`

A *region* is a set of equations that compiles to one program. A *step* is a region, or one equation
that XLA compiles.
"""
