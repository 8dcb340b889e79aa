"""Whether what real Codex did, in a recording of the wire, is a behaviour of the model that the specs assume."""

from everypath.testing.recordings.traffic import conform_recording

__all__ = ["conform_recording"]
