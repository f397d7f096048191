"""The report page."""

from cyclometry.files import write_text
from cyclometry.results.opened import Results


def write_report(results: Results) -> None:
    write_text(results.report, results.samples.to_html(index=False))
