"""What the command, through ``your_data`` and ``your_embeddings``, does with a user's files."""
