"""The two halves of `unmat.explain`: planning without data, and presenting the plans."""
