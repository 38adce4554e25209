"""Fetching the public data, and building the local store from it."""
