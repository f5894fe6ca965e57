"""Public corpora: where they are, on what terms, and how to make them ready to train on."""
