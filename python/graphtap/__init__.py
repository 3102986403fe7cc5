"""Reads event logs as Arrow tables, and writes them so that they survive a crash.

    table = pyarrow.table(graphtap.read("logs", kind="scalar", tag="val/*"))
"""

from ._arrays import to_numpy
from ._native import DamageWarning, LogWarning
from ._native import version as __version__
from ._parquet import to_parquet
from ._reading import Table, follow, read, runs, wide
from ._writer import SummaryWriter

__all__ = ["DamageWarning", "LogWarning", "SummaryWriter", "Table", "__version__", "follow", "read",
           "runs", "to_numpy", "to_parquet", "wide"]
