"""What Keras programs call between models."""

from schuss.nn.utils import clear_session

__all__ = ["clear_session"]
