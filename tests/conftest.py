"""Lets tests in every folder import `harness`."""
