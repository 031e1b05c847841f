"""Timing beside ONNX Runtime."""
