"""The Vega libraries that draw the page's charts, as vl-convert bundles them."""

from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cyclometry.files import write_text


@cache
def vega_script() -> str:
    """Bundling takes two seconds, so the result is kept where Python and numba keep their compiled code."""
    kept = Path(__file__).parent / "__pycache__" / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    import vl_convert

    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        write_text(kept, script)
    return script
