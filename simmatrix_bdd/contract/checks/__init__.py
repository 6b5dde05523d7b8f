"""The mistakes that a contract is checked for."""
