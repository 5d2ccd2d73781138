"""Simulated data that needs no download."""
