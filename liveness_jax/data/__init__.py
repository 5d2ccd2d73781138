"""Data sets: readers, splits and the face cache."""
