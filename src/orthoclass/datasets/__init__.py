"""Real data: bundled sets, the papers' official files, and files of your own."""

from orthoclass.datasets._dataset import Dataset, DatasetUnavailableError
from orthoclass.datasets._load import load_dataset
from orthoclass.datasets._table import read_table

__all__ = ["Dataset", "DatasetUnavailableError", "load_dataset", "read_table"]

# A pickle names a class or function by its module, and only this one is public.
for _name in __all__:
    globals()[_name].__module__ = __name__
