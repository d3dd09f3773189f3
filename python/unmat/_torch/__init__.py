"""The `torch.compile` backend. A graph goes through these modules in order:

written     keeps the graph as it is, to run after a fault or on dual tensors
refusals    adds the checks that tracing would lose
large       opens ops, and marks the values that should never be whole in memory
gradients   with early_gradients, makes the savings that only a joint graph shows
decisions   pins the values whose last bits decide something
partition   with saving, cuts a joint graph into forward and backward
selection   picks the nodes on which unmat wins
schedule    groups them into regions, between the ops that stay in eager
memory      counts what is left, for the budget and the warnings
region      imports a region and calls its code
"""
