"""Drives rowmark and its peers from pytest."""
