"""Predictions from production, and how well they have held."""
