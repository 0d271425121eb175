"""What the notebooks ``your_data`` and ``your_embeddings`` do with a user's files."""
