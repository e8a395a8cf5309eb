"""Parsing and evaluating the CEL conditions of decisions, entitlements and inferences."""
