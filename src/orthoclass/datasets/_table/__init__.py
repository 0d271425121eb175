"""The reader of users' files. A word alone never removes data.

The user's arguments decide, and so do what a format declares and the exact names that a tool
writes. Any other name (`names`) is only a reason to look at the `values`. What those cannot settle
becomes a question, and all questions are asked in one error.

`source` unpacks a file and tells its format. `text` and `sheets` cut it into `cells`, `layout`
finds the table among them, and `orient` puts its samples in rows; `arrays` does all this for a file
of arrays. `columns` gives each column a role, `features` names those of numbers, `labels` makes
classes, matched by `ids` if they are in a second file, and `assemble` runs it all.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from orthoclass.datasets._dataset import Dataset
from orthoclass.datasets._table.request import MAX_BYTES, Request
from orthoclass.datasets._table.source import local_file


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    labels_from: str | os.PathLike[str] | None = None,
    samples: str = "auto",
    groups: str | int | None = None,
    id_column: str | int | None = None,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | tuple[int, ...] | None = None,
    features: Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    missing: str | float | Iterable[str | float] = (),
    relabel: Mapping[Any, Any] | None = None,
    max_bytes: float = MAX_BYTES,
) -> Dataset:
    """Read samples, and their labels, from a table or a file of arrays.

    It takes CSV and other text tables, GEO's series matrix, GCT, Excel, Parquet, ``.npy``,
    ``.npz`` and ``.mat``, compressed or not. Where a file can be read in two ways, one error
    lists each open question with the argument that settles it. :ref:`ch-tables` gives the rules.

    Parameters
    ----------
    path : str or path
        A local file.
    label : str, int or False, optional
        The name of the column, row or array with the labels; a position, if there is no header.
        By default they are looked for. False reads none.
    labels_from : str or path, optional
        A second file with the labels, matched by id if both files have ids, and else by order.
        ``label`` then names one of its columns, and ``groups`` may.
    samples : {"auto", "rows", "columns"}, default="auto"
        Whether a sample is a row or a column.
    groups : str, int or False, optional
        The column that names each row's subject, such as a patient, whose rows a fair split keeps
        together. By default it is looked for. False says that the rows are independent.
    id_column : str, int or False, optional
        The column that names the rows. By default it is looked for. False uses none.
    sheet : str or int, optional
        The sheet of a workbook, or the array of samples in an ``.npz`` or ``.mat`` file.
    sep : str, optional
        The character between cells; ``" "`` is any run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark. The other may separate thousands.
    encoding : str, optional
        The encoding of a text file, such as ``"cp1251"``.
    header : int, tuple of int or False, optional
        The line with the names of the columns, counting from 1. Further lines in a tuple are
        skipped. False means that there is none.
    features : list of str, optional
        Read exactly these columns, in this order, such as another file's ``feature_names``.
        Labels are then read only if ``label`` or ``labels_from`` is given.
    ignore : str or list of str, optional
        Columns to leave out.
    keep : str or list of str, optional
        Columns of numbers that are data, though they look like ids, totals or annotation.
    missing : str, float or list, optional
        Further spellings of a missing cell, such as ``"<LOD"`` or ``-999``.
    relabel : dict, optional
        A new label for an old one. None leaves those samples out, and a label that maps to itself
        is a class as it stands. A sample that ``labels_from`` lacks has the label ``""``.
    max_bytes : int, default=1_000_000_000
        The limit on the file, on what it unpacks to, and on its cells at 8 bytes each.

    Returns
    -------
    Dataset
        ``y`` is None if there are no labels. ``left_out`` and ``notes`` say how it was read.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or too large, or an argument does not fit it.
    FileNotFoundError
        If there is no file at the path.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from orthoclass.datasets import read_table
    >>> lines = ["id;size;mass;site;kind", "7;1,5;20;arm;benign", "8;2,5;n/a;leg;malignant"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "tumours.csv")
    ...     _ = path.write_text("\\n".join(lines))
    ...     data = read_table(path, label="kind")
    >>> data.X.tolist(), data.y.tolist(), data.sample_names.tolist()
    ([[1.5, 20.0], [2.5, nan]], ['benign', 'malignant'], ['7', '8'])
    >>> data.left_out
    {'site': 'text or dates'}
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    from orthoclass.datasets._table.assemble import assemble  # only now is pyarrow needed

    return assemble(local_file(path), Request(**options))
