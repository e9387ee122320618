"""Runs streaming ONNX models on the CPU. Users know it as the `cpu` back end."""
