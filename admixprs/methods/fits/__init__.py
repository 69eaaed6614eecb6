"""The methods that learn weights."""
