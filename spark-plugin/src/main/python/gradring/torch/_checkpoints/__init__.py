"""Checkpoints of PyTorch training."""
