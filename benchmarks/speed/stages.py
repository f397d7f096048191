"""Where the time goes on many kinds of input, and how it grows with their size."""

from dataclasses import replace

from benchmarks.printing import print_table
from benchmarks.speed import images, jobs
from benchmarks.speed.stage_clock import STAGES

_FIELDS_OF = {
    images.USUAL: 8,
    images.SPARSE: 8,
    images.CONFLUENT: 4,
    images.MARKED: 8,
    replace(images.MARKED, compression="lzw"): 8,
    images.SMALL: 8,
    images.MONOLAYER: 24,
    images.LARGE: 8,
    images.TISSUE.sized(4096, 4096): 1,
    images.FOCUS_SERIES: 8,
    images.ORGANOID: 4,
    images.TUMOUR.sized(12, 512, 512): 4,
    images.TUMOUR: 1,
    replace(images.TUMOUR.sized(135, 512, 512), compression="zlib"): 1,
}


def report_stages(bench):
    inputs, times, multiples = [], [], []
    for number, (specimen, fields) in enumerate(_FIELDS_OF.items(), 1):
        plate = specimen.write_plate(bench.data, bench.fresh(), fields)
        reading, run = bench.job(jobs.run_by_stage, plate=plate, settings=specimen.settings)
        title, (nuclei, by_stage) = f"{number}. {specimen.title}", run.outcome
        seconds = [*(by_stage[stage] for stage in STAGES), run.seconds - sum(by_stage.values()), run.seconds]
        stored = f"{8 * specimen.source(bench.data).itemsize} bit, {specimen.compression or 'uncompressed'}"
        size = [specimen.size, len(specimen.roles), stored, f"{nuclei:,}", fields]
        inputs.append([title, *size, _figure(1e3 * reading.seconds / fields), f"{run.peak_mb:,.0f}"])
        times.append([title, *(_figure(1e3 * each / fields) for each in seconds)])
        multiples.append([title, *(_figure(each / reading.seconds) for each in seconds)])

    header = ["Input", "Pixels", "Channels", "File", "Nuclei", "Fields", "Bare read, ms", "Peak MB"]
    print_table("The inputs", header, inputs)
    print_table("Time by stage", ["Milliseconds per field", *STAGES, "Other", "All"], times)
    print_table("Distance from reading", ["Times the bare read", *STAGES, "Other", "All"], multiples)


def report_growth(bench):
    def cost(specimen, fields):
        plate = specimen.write_plate(bench.data, bench.fresh(), fields)
        return bench.job(jobs.runs, plates=[plate], settings=specimen.settings)[0]

    def row(what, specimen, sizes, shapes, fields=(1, 1)):
        small, large = map(cost, (specimen.sized(*shape) for shape in shapes), fields)
        return [
            f"{what}, {sizes}",
            specimen.title,
            f"{small.seconds:.2f} to {large.seconds:.2f}",
            f"**{large.seconds / small.seconds:.1f}**",
            f"{small.peak_mb:,.0f} to {large.peak_mb:,.0f}",
        ]

    rows = [
        row("Fields", images.MONOLAYER, "24 to 240", [(512, 512)] * 2, (24, 240)),
        row("Pixels", images.TISSUE, "1536² to 4857²", [(1536, 1536), (4857, 4857)]),
        row("Planes", images.TUMOUR, "18 to 180", [(18, 512, 512), (180, 512, 512)]),
    ]
    print_table(
        "Ten times the input", ["What grows", "Input", "Whole run, s", "Times as long", "Peak MB"], rows
    )


def _figure(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.1f}"
