"""Cases of the operators that ONNX Runtime adds to the standard."""
