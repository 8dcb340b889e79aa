"""Everything that does I/O on behalf of machines."""
