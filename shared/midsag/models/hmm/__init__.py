"""Phone HMMs: recognition from the input, then a trajectory from the recognised states (2010 paper, 4.2)."""
