"""The papers' algorithms as printed, in all d coordinates, with their misprints mended.

These are slow on purpose and share no code with the estimators. The tests check the estimators
against them, the benchmark times them, and the book prints them. Rows are samples, everything is
a tensor, and labels are the integers 0 to K − 1.
"""
