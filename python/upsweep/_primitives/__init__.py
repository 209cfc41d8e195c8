"""The kernels as PyTorch and JAX see them: see `base.py`."""
