"""Keeps the module names that pickles of `anr.Parameter` and `anr.Plugin` from 0.1.0 contain."""

import sys

from anr.plugins import parameter, python

sys.modules[f"{__name__}.parameter"] = parameter
sys.modules[f"{__name__}.python"] = python
