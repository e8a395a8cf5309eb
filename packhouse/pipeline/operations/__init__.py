"""Operator commands that work from history and releases alone: diff, rollback, retract and clock repair."""
