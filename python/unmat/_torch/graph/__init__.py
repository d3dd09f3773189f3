"""Queries on the nodes of an ATen graph, and edits of such a graph."""
