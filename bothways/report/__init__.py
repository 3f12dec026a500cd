"""Fits -> one view model -> HTML and PDF."""
