"""Preparing a recording for review: its contents, and its audio and video in browser formats."""
