"""The reader of users' files: bytes, cells, a table with a header, and the role of each column.

A step that cannot be sure raises a ValueError that names the argument that settles it.
"""
