"""The checks of `midsag doctor`."""
