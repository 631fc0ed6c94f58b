"""A fitted model as one frozen value, which prediction, inference, storage and export all read."""

from .model import Model

__all__ = ["Model"]
