"""The Train and Results tabs."""
