"""Graphs: how they are stored, sampled, trimmed and taken from other libraries."""
