"""Readers of labs' own file formats."""
