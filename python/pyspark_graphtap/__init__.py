"""Spark finds its Python data sources in the installed packages whose names start with pyspark_."""

from graphtap.spark import GraphtapDataSource as DefaultSource

__all__ = ["DefaultSource"]
