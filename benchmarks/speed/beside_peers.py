"""cyclometry with its default settings beside other tools, on one core each."""

from benchmarks import datasets
from benchmarks.printing import print_table
from benchmarks.speed import images, jobs

_TUMOUR_DIAMETER_UM = 14.0
_FIELDS_BY_SIDE = {1024: (8, 24), 2048: (6, 12)}
"""Of a short and a long run. Both are longer than calibration's sample, so their difference leaves it out."""


def report_fields(bench):
    header = ["DNA field", "Pixels", "Nuclei, ours / its", "CellProfiler, s", "Fields in our run"]
    header += ["Whole run, s per field", "Times faster", "Each further field, s", "Times faster"]
    specimens = (images.USUAL, images.SMALL, images.TISSUE)
    rows = (
        _field_row(bench, specimen.sized(side, side)) for specimen in specimens for side in _FIELDS_BY_SIDE
    )
    print_table("Fields, beside CellProfiler", header, rows)


def _field_row(bench, specimen):
    few, many = _FIELDS_BY_SIDE[specimen.shape[0]]
    plates = [specimen.write_plate(bench.data, bench.fresh(), fields) for fields in (few, many)]
    short, long = bench.job(jobs.runs, plates=plates, settings=specimen.settings)
    (peer,) = bench.job(
        jobs.cellprofiler,
        python=bench.cellprofiler_python,
        image=specimen.write_array(bench.data, bench.fresh()),
        diameter_px=specimen.diameter_px,
    )
    return [
        specimen.title,
        specimen.size,
        f"{long.outcome:,} / {peer.outcome:,}",
        f"{peer.seconds:.2f}",
        many,
        *_against(long.seconds / many, peer.seconds),
        *_against((long.seconds - short.seconds) / (many - few), peer.seconds),
    ]


def report_tumour(bench):
    tumour = images.TUMOUR
    (ours,) = bench.job(jobs.runs, plates=[bench.data / datasets.TUMOUR], settings=tumour.settings)
    (peer,) = bench.job(
        jobs.script,
        image=tumour.write_array(bench.data, bench.fresh()),
        spacing_um=tumour.spacing_um,
        diameter_um=_TUMOUR_DIAMETER_UM,
    )
    header = [
        "Stack",
        "The script on H2B, s",
        "Whole run on three channels, s",
        "Times faster",
        "Peak MB, ours / its",
    ]
    row = [
        tumour.title,
        f"{peer.seconds:.1f}",
        *_against(ours.seconds, peer.seconds),
        f"{ours.peak_mb:,.0f} / {peer.peak_mb:,.0f}",
    ]
    print_table("The tumour stack, beside a scikit-image script", header, [row])


def report_networks(bench):
    specimens = (images.USUAL, images.SMALL, images.TUMOUR)
    arrays = [specimen.write_array(bench.data, bench.fresh()) for specimen in specimens]
    # The peers' time depends only on the image's size, so one field serves for both.
    cellpose, stardist, quarter = bench.job(
        jobs.networks,
        python=bench.networks_python,
        field=arrays[0],
        stack=arrays[-1],
        spacing_um=images.TUMOUR.spacing_um,
    )

    def row(specimen, array):
        alone, estimating = bench.job(jobs.segmenting, image=array, spacing_um=specimen.spacing_um)
        cells = [specimen.title, f"{alone.seconds:.3f} ({estimating.seconds:.3f})"]
        peers_s = [4 * quarter.seconds] if specimen is images.TUMOUR else [stardist.seconds, cellpose.seconds]
        for seconds in peers_s:
            cells += [f"{seconds:.2f}", f"{seconds / alone.seconds:.1f} ({seconds / estimating.seconds:.1f})"]
        return cells + ["", ""] * (2 - len(peers_s))

    header = ["Image", "cyclometry, s", "StarDist, s", "Times faster", "Cellpose 3, s", "Times faster"]
    print_table("Segmenting alone, beside other networks", header, map(row, specimens, arrays))


def _against(ours_s, peer_s):
    return f"{ours_s:.3f}", f"**{peer_s / ours_s:.1f}**"
