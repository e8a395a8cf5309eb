"""Changes that wait for a person: holding them back, reviewing them, and publishing them to a canary or to all."""
