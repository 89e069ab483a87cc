"""Graphs as people have them: files, data frames and the objects of graph libraries.

The modules that need pyarrow or SciPy are imported late, so that the command starts quickly.
"""
