"""Tensor mathematics: no I/O and no global state; it runs on the device it is given."""
