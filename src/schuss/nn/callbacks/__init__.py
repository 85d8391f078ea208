"""Keras's callbacks: code that runs at set points of `fit`."""

from schuss.nn.callbacks.base import Callback, History, LambdaCallback
from schuss.nn.callbacks.checkpoints import BackupAndRestore, ModelCheckpoint
from schuss.nn.callbacks.control import (
    EarlyStopping,
    LearningRateScheduler,
    ReduceLROnPlateau,
    TerminateOnNaN,
)
from schuss.nn.callbacks.loggers import CSVLogger, ProgbarLogger, TensorBoard

__all__ = [
    "BackupAndRestore",
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "History",
    "LambdaCallback",
    "LearningRateScheduler",
    "ModelCheckpoint",
    "ProgbarLogger",
    "ReduceLROnPlateau",
    "TensorBoard",
    "TerminateOnNaN",
]
