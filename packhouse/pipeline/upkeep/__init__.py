"""Scheduled housekeeping: pruning releases, expiring agents' records, and relearning search weights."""
