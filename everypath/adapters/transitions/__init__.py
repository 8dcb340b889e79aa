"""Both ways with the `transitions` library: check and draw its machines, and export ours to it."""

from everypath.runtime.extras import install_command

try:
    import transitions  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"this needs the `transitions` library: {install_command('transitions')}", name="transitions"
    ) from error

from everypath.adapters.transitions.export import Exported, to_transitions
from everypath.adapters.transitions.imported import Imported, from_transitions
from everypath.adapters.transitions.objects import CaptureError
from everypath.adapters.transitions.outline import ModelState

__all__ = ["CaptureError", "Exported", "Imported", "ModelState", "from_transitions", "to_transitions"]
