"""The colours of a diagram. Each image brings its own paper, so either scheme reads on any page."""

PAPER = "#ffffff"
INK = "#1f2328"
LINE = "#59636e"
CONDITION = "#8a4600"
RESULT = "#0a58ca"
STATE = "#e3eefc"
ALERT = "#cf222e"
OUTLINE = "#9ea7b1"
LAYERS = ("#f6f8fa", "#eceff3")
"""Superstates alternate between these as they nest."""

DARK = {
    PAPER: "#0d1117",
    INK: "#e6edf3",
    LINE: "#9198a1",
    CONDITION: "#e3b341",
    RESULT: "#79c0ff",
    STATE: "#1b2d47",
    ALERT: "#ff7b72",
    OUTLINE: "#4d5560",
    LAYERS[0]: "#151b23",
    LAYERS[1]: "#1e242d",
}
FONTS = "Helvetica,Arial,Liberation Sans,sans-serif"

_DARK_RULES = "".join(
    f'.everypath [{paint}="{light}"]{{{paint}:{dark}}}' for light, dark in DARK.items() for paint in ("fill", "stroke")
)
STYLE = f"<style>@media (prefers-color-scheme:dark){{{_DARK_RULES}}}</style>"
"""Turns an SVG of the class `everypath` dark, for a reader who prefers that."""
