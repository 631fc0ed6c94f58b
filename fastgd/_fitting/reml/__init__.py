"""Chooses the strengths of the terms' own penalties, by restricted maximum likelihood."""
