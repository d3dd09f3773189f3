"""Edits of Dynamo's graph that must happen before AOTAutograd traces it."""
