"""The parts of trained_models.py."""
