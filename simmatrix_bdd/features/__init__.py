"""From a contract to feature files."""
