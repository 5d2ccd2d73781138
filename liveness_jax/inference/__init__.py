"""Trained models, stored and loaded without the training stack."""
