"""The rows that a network is given: arrays in memory, or a `Dataset` in the manner of `tf.data`."""

from schuss.nn.data.dataset import AUTOTUNE, Dataset

__all__ = ["AUTOTUNE", "Dataset"]
