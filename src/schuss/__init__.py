"""Schuss takes a raw table to a trained model, at the limit of the CPU."""

from schuss.errors import SchussError

__all__ = ["SchussError"]
