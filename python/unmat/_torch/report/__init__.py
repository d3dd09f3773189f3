"""What unmat did and did not gain, as `unmat.report` and the opening of `unmat.explain` say it.

journal   the facts, as plain data, and where they are collected
findings  reads those facts off a compilation and off a region's plan
summary   says them in about ten lines
"""
