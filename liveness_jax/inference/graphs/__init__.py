"""The models in evaluation mode as ONNX graphs. Prediction runs them, and export writes them."""
