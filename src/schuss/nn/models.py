"""Where Keras programs look for these names."""

from schuss.nn.sequential import Sequential, load_model

__all__ = ["Sequential", "load_model"]
