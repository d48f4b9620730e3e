"""Brings a DataFrame's rows to the ranks, and makes batches of them."""
