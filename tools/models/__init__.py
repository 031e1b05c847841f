"""Exporting, downloading and training whole models."""
