"""The model checker. It knows the runtime and nothing else."""
