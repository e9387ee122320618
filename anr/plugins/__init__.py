"""What can stand in a chain: built-in effects, and LADSPA, LV2, Python and ONNX plugins."""
