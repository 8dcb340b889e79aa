"""Define machines, wire them into systems and step them. Nothing here does I/O."""
