"""Runs a planned graph: its regions as compiled code, and its other ops in eager PyTorch."""
