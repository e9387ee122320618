"""The `reference` back end: plain NumPy, for reading. Tests compare the others with it."""

from anr.backends.reference.backend import ReferenceBackend

__all__ = ["ReferenceBackend"]
