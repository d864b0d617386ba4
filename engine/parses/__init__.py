"""Trees as people write them: reading bracketed text, and comparing and laying out its trees."""
