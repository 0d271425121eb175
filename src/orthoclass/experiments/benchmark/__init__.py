"""Time and memory beside the papers' methods: ``orthoclass benchmark``."""
