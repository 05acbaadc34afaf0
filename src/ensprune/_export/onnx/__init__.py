"""Export to ONNX. Importing the modules here needs the `onnx` extra."""
