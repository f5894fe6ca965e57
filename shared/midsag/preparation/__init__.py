"""From an articulograph's raw sweeps to a corpus in the speaker's own frame."""
