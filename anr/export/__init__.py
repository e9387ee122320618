"""Puts the native plugins and the C library where other programs find them."""
