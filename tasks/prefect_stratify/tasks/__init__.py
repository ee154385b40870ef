"""The five steps as Prefect tasks."""

from .steps import bin_if_continuous, load, persist, stratified_split, validate_proportions

__all__ = ["bin_if_continuous", "load", "persist", "stratified_split", "validate_proportions"]
