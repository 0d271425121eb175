"""Time and memory beside the papers' methods: ``python -m orthoclass.experiments.benchmark``."""
