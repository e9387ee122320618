"""Runs streaming ONNX models on the GPU, as denoisers and as plugins."""
