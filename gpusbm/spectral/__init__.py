"""Operators on graphs, and their leading eigenpairs."""
