"""Detecting corpus faults before training."""
