"""Tests of `ortgo serve` through its clients."""
