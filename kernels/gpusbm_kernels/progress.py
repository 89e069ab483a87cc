"""Where each graph of a Lanczos solve stands: a table of (fields, graphs).

It is one array so that one copy a step tells the host all that it needs.
"""

STATE = 0
NODES = 1
NEXT_SOLVE = 2  # the step at which the graph's Ritz pairs are next worked out
STEPS = 3  # the products made up to the latest Ritz solve
USED = 4  # the basis vectors in that solve
FIELDS = 5

# States. Only the first is zero, so the row of states is also the product's list of idle graphs.
RUNNING = 0
ORTHOGONALISING = 1
CONVERGED = 2
TOO_NARROW = 3  # the block may be hiding a copy of an eigenvalue
SLOW = 4  # the gap is too narrow for plain steps. Only the host sets this
