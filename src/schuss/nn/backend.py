"""What Keras programs call between models."""


def clear_session() -> None:
    """There is nothing to clear: a network's memory is freed with the network."""
