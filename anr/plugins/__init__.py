"""Hosts the stages of a chain: built-in effects, and LADSPA, LV2, Python and ONNX plugins."""
