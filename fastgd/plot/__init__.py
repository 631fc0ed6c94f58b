"""Pictures. Each function takes ``ax=`` and returns the Axes that it drew on."""

from ._path import path

__all__ = ["path"]
