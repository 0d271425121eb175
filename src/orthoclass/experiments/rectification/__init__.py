"""The experiments of the class-rectification paper, on embeddings from any first phase."""
