"""Decides what is recomputed, what forward saves, and which nodes form regions.

`compilation` applies these modules to a graph, in this order:

transfers        moves the CPU operands of GPU ops to the GPU
large_values     marks the values that are recomputed instead of stored, with fusible_chains
row_sums         replaces a row sum of a large gradient by a sum of small values
pinning          marks the values that must have the same bits wherever they are computed
cut              splits a joint graph into forward and backward, with saved_copies
selection        picks the nodes that are compiled
schedule         groups them into regions, and orders those among the eager ops
memory           counts the tensors that live between steps, for the budget and the warnings
early_gradients  offers a second cut, using linearity; costs picks the cheaper of the two
memory_pressure  asks for a new plan if too much is stored at once
tf32             decides which regions may round to TF32
guards           bounds the symbolic sizes for which the plan holds

`programs` gives a region's program and target, to `costs` and to the later folders.
"""
