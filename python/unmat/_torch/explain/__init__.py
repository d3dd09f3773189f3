"""`unmat.explain`, which calls a function under unmat and as written, and leaves no trace of it.

modes        the base of the dispatch modes that watch such a call
meter        counts the bytes that are in memory
answers      notes what a program asks of its data, or answers in the data's place
undo         puts back the tensors, modules and random state that a call changes
isolation    keeps a call out of Dynamo's caches
stand_ins    tensors without data, for a function's inputs and modules
stage        sees each compilation and runs each region
rehearsal    makes the calls
explanation  presents them
dry_run      only plans, each graph by itself, for the tools that compare plans
"""
