"""Estimators, and the file that holds a trained model."""
