"""Any model file to one description."""
