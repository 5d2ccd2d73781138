"""Data sets: samples, readers and splits."""
