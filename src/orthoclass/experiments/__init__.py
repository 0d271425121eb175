"""Protocols, tables and plots for the notebooks. Not public: any name here may change."""
