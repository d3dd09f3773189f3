"""Rewrites of an ATen graph into ops that the importer takes and the compiler can stream."""
