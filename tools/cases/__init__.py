"""Test cases, with the answers of a reference."""
