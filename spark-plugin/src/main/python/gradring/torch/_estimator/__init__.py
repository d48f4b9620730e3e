"""`TorchEstimator` and `TorchModel`."""
