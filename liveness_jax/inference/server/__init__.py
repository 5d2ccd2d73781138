"""The HTTP API and its webcam page."""
