"""Jack-knife evaluation of methods on a corpus."""
