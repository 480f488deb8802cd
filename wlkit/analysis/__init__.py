"""Joins WL's answers with the models'. Torch loads only when a model is asked for."""
