"""Stages, the pure step and the one loop that trains them."""
