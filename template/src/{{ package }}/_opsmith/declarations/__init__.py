"""Rendered from answers.yml: what the runtime knows of each op."""
