"""Breaking machines on purpose, to learn what a spec's properties do not notice."""
