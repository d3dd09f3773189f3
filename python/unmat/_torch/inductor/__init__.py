"""Has Inductor compile what the regions leave of a graph.

support    whether Inductor can run here, and can take a graph
steps      custom ops that hide a region or an eager op from Inductor
refusals   the ops that Inductor would not refuse as eager does, and checks of their positions
decompose  traces a graph again in Inductor's ops
compiler   runs Inductor's passes, its cut and its code generation

Loading Inductor takes seconds, so only `support` is imported until a graph needs the others.
"""
