"""Pure rules and small helpers that every other layer may use: ids, times, access rules, CEL and the API's types."""
