"""Editing a formula towards a wish."""
