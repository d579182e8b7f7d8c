"""What users subclass: behaviours, protocols and radios."""
