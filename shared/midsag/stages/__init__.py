"""The steps of the pipeline: plain objects, messages in and messages out, with no socket or clock."""
