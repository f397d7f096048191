import struct
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile

from cyclometry.cores import lending_cores
from cyclometry.errors import InputError, SettingsError
from cyclometry.inputs.discovery import read

SIZES = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.0}
STORAGE = [{}, {"byteorder": ">"}, {"compression": "lzw", "rowsperstrip": 7}, {"tile": (16, 32)},
           {"tile": (16, 16), "compression": "zstd", "predictor": True, "bigtiff": True}]  # fmt: skip


def write_ome(path, pixels, axes, **options):
    metadata = {"axes": axes, **SIZES, **options.pop("metadata", {})}
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata, **options)
    return path


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX", "ZCTYX"])
def test_ome_planes_are_found_in_any_order_and_storage(axes, storage, tmp_path, found, noise, pixels_of):
    truth = noise(2, 2, 3, 40, 50)
    stored = truth.transpose(["TCZYX".index(axis) for axis in axes])
    fields = found(write_ome(tmp_path / "a.ome.tif", stored, axes, **storage))
    assert [(field.time_point, field.spacing_um) for field in fields] == [
        (1, (2, 0.5, 0.5)),
        (2, (2, 0.5, 0.5)),
    ]
    np.testing.assert_array_equal([pixels_of(field) for field in fields], truth)
    region = (slice(1, 3), slice(13, 37), slice(45, 20, -3))
    np.testing.assert_array_equal(fields[1].read(1, region), truth[1, 1][region])


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("storage", STORAGE)
def test_the_samples_of_a_pixel_are_channels(planar, storage, tmp_path, noise):
    truth = noise(3, 40, 50)
    stored = truth if planar == "separate" else np.moveaxis(truth, 0, -1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=planar, **storage)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, truth)


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_hyperstack_gives_its_sizes_and_labels(truncate, tmp_path, noise):
    truth = noise(4, 2, 10, 12)
    metadata = {"axes": "ZCYX", "unit": "nm", "spacing": 1500, "Labels": ["DAPI", "EdU"] * 4}
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, truth, imagej=True, resolution=(1 / 250, 1 / 250), metadata=metadata, truncate=truncate
    )
    image = read(path)
    assert (image.channels, image.spacing_um) == (("DAPI", "EdU"), (1.5, 0.25, 0.25))
    np.testing.assert_array_equal(image.pixels, truth.swapaxes(0, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (72, 72), "resolutionunit": "inch"},
        {"resolution": (20000, 20000), "resolutionunit": "centimeter"},
        {"imagej": True, "resolution": (2, 2)},
        {"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}},
        {"imagej": True, "resolution": (1, 1), "metadata": {"unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 352.78, "PhysicalSizeY": 352.78}},
    ],
)
def test_a_junk_or_placeholder_size_counts_as_none(options, tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), **options)
    assert read(tmp_path / "a.tif").spacing_um is None


@pytest.mark.parametrize("page_by_page", [False, True])
def test_an_unnamed_axis_is_asked_for_and_then_obeyed(page_by_page, tmp_path, found, noise):
    path, truth = tmp_path / "a.tif", noise(2, 10, 12)
    for part in truth if page_by_page else [truth]:
        tifffile.imwrite(path, part, append=True)
    with pytest.raises(SettingsError, match=r"(?s)a\.tif has 2 x 10 x 12 pixels.*--axes CYX"):
        found(path)
    with pytest.raises(SettingsError, match="--axes ZCYX does not fit"):
        found(path, axes="ZCYX")
    np.testing.assert_array_equal(read(path, axes="cyx").pixels, truth)
    assert read(path, axes="ZYX").pixels.shape == (1, 2, 10, 12)
    assert [field.time_point for field in found(path, axes="TYX")] == [1, 2]


@pytest.mark.parametrize(
    ("shape", "axes"), [((10, 12, 2), "YXC"), ((1, 2, 10, 12), "CYX"), ((2, 10, 12, 1), "CYX")]
)
def test_arrays_saved_from_numpy_are_read_by_the_axes_given(shape, axes, tmp_path, noise):
    stored = noise(*shape)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack")
    truth = np.moveaxis(stored.squeeze(), axes.index("C"), 0)
    np.testing.assert_array_equal(read(tmp_path / "a.tif", axes=axes).pixels, truth)


def test_axes_overrule_imagejs_slices_but_not_omes_axes(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 8, 8), imagej=True, metadata={"axes": "ZYX"})
    assert read(tmp_path / "a.tif", axes="CYX").pixels.shape == (2, 8, 8)
    assert read(write_ome(tmp_path / "b.tif", noise(2, 8, 8), "ZYX"), axes="CYX").pixels.shape == (1, 2, 8, 8)


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.97])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("flavour", [{}, {"metadata": None}, {"imagej": True}, {"ome": True}])
def test_a_half_copied_stack_is_refused_or_read_whole(flavour, compression, kept, tmp_path, noise):
    path, truth = tmp_path / "cut.tif", noise(6, 20, 20)
    tifffile.imwrite(path, truth, compression=compression, **{"metadata": {"axes": "ZYX"}, **flavour})
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    try:
        pixels = read(path, axes="ZYX").pixels
    except InputError as error:
        assert "cut.tif" in str(error)
    else:
        np.testing.assert_array_equal(pixels[0], truth)


def test_an_absent_tile_is_not_filled_with_zeros(tmp_path, noise):
    tiles = iter([noise(16, 16), None])
    tifffile.imwrite(
        tmp_path / "a.tif", tiles, shape=(16, 32), dtype="uint16", tile=(16, 16), compression="zlib"
    )
    with pytest.raises(InputError, match="incomplete"):
        read(tmp_path / "a.tif")


def test_a_multi_file_set_is_read_once_and_an_absent_file_fails_only_its_field(tmp_path, found, pixels_of):
    places = [(time, channel, f"s_T{time}_C{channel}.ome.tif") for time in (0, 1) for channel in (0, 1)]
    data = "".join(
        f'<TiffData FirstT="{time}" FirstC="{channel}" IFD="0"><UUID FileName="{name}">{name}</UUID></TiffData>'
        for time, channel, name in places
    )
    for time, channel, name in places[:3]:
        xml = (
            f'<?xml version="1.0"?><OME UUID="{name}"><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" '
            'Type="uint16" SizeX="8" SizeY="6" SizeZ="1" SizeC="2" SizeT="2">'
            f'<Channel Name="DAPI"/><Channel Name="EdU"/>{data}</Pixels></Image></OME>'
        )
        plane = np.full((6, 8), 10 * time + channel + 1, np.uint16)
        tifffile.imwrite(tmp_path / name, plane, description=xml, metadata=None)
    first, second = found(tmp_path)
    assert pixels_of(first)[:, 0, 0, 0].tolist() == [1, 2]
    assert "s_T1_C1.ome.tif is missing" in second.problem


def test_a_renamed_ome_file_with_several_images_is_still_read(tmp_path, found, noise):
    with tifffile.TiffWriter(tmp_path / "old.ome.tif") as writer:
        for height in (6, 9):
            writer.write(noise(2, height, 8), metadata={"axes": "CYX"})
    fields = found((tmp_path / "old.ome.tif").rename(tmp_path / "new.tif"))
    assert [field.name for field in fields] == ["new_s1", "new_s2"]
    np.testing.assert_array_equal(fields[1].read(1)[0], noise(2, 9, 8)[1])


@pytest.mark.parametrize("channels", [1, 3])
def test_an_lsm_stack_skips_its_thumbnails_and_has_a_field_per_position(
    channels, tmp_path, found, noise, pixels_of
):
    truth = noise(2, 4, channels, 10, 12)
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    stated = {"X": 12, "Y": 10, "Z": 4, "Channels": channels, "Time": 1, "P": 2, "M": 1}
    for axis, size in stated.items():
        info[f"Dimension{axis}"] = size
    info["MagicNumber"], info["StructureSize"] = 67127628, info.nbytes
    info["VoxelSizeX"], info["VoxelSizeY"], info["VoxelSizeZ"] = 5e-7, 5e-7, 2e-6
    layout = {"photometric": "rgb", "planarconfig": "separate"} if channels > 1 else {}
    with tifffile.TiffWriter(tmp_path / "a.lsm") as writer:
        for plane in truth.reshape(8, channels, 10, 12):
            writer.write(
                plane.squeeze(),
                metadata=None,
                extratags=[(34412, 1, info.nbytes, info.tobytes(), True)],
                **layout,
            )
            writer.write(
                np.zeros((3, 5, 6), np.uint8),
                metadata=None,
                subfiletype=1,
                photometric="rgb",
                planarconfig="separate",
            )
    fields = found(tmp_path / "a.lsm")
    assert fields[0].spacing_um == (2, 0.5, 0.5)
    np.testing.assert_array_equal([pixels_of(field) for field in fields], truth.swapaxes(1, 2))


def test_a_metamorph_stack_has_its_planes_after_one_page(tmp_path, noise):
    truth, path = noise(5, 10, 12), tmp_path / "a.stk"
    distances = np.tile(np.array([3, 2, 2451545, 0, 2451545, 0], "<u4"), 5).tolist()
    tags = [(33628, 4, 2, (3, 0), True), (33629, 5, 15, distances, True)]
    tifffile.imwrite(path, truth, truncate=True, metadata={}, extratags=tags, software="MetaMorph")
    # The tag counts planes, and has six numbers for each.
    data = path.read_bytes().replace(struct.pack("<HHI", 33629, 5, 15), struct.pack("<HHI", 33629, 5, 5))
    path.write_bytes(data.replace(b'{"shape"', b'{"other"'))
    image = read(path, pixel_size_um=0.5)
    assert image.spacing_um == (1.5, 0.5, 0.5)
    np.testing.assert_array_equal(image.pixels[0], truth)


@pytest.mark.parametrize(
    "storage", [{}, {"tile": (128, 128), "compression": "zlib"}, {"compression": "zlib", "rowsperstrip": 8}]
)
def test_a_region_costs_far_less_than_its_plane(storage, tmp_path, found):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((2048, 2048), np.uint16), **storage)
    (field,) = found(tmp_path / "a.tif")
    field.read(0, (slice(None), slice(1), slice(1)))
    tracemalloc.start()
    total = field.read(0, (slice(None), slice(1000, 1100), slice(1000, 1100))).sum()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 100 * 100
    assert peak < 2048 * 2048 * 2 / 10


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("side", [60_000, 100_000, 2**31])
def test_a_header_that_claims_a_huge_plane_is_refused(side, compression, tmp_path, found, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), metadata=None, compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[name].overwrite(side)
    with pytest.raises(InputError, match=r"a\.tif (claims|is incomplete)"):
        found(tmp_path / "a.tif")


@pytest.mark.parametrize("claim", ['SizeZ="999999999"', 'SizeC="999"', 'SizeT="999999999"', 'SizeX="50000"'])
def test_ome_xml_that_claims_too_much_is_refused(claim, tmp_path, found, noise):
    path = write_ome(tmp_path / "a.ome.tif", noise(8, 8), "YX")
    name = claim.partition("=")[0]
    xml = tifffile.tiffcomment(path).replace(f'{name}="{8 if name == "SizeX" else 1}"', claim)
    tifffile.tiffcomment(path, xml.encode())
    with pytest.raises(InputError, match="claims"):
        found(path)


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_png_colours_are_channels_and_transparency_is_not(samples, tmp_path, noise):
    truth = noise(10, 12, samples)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(truth))
    np.testing.assert_array_equal(
        read(tmp_path / "a.png").pixels, np.moveaxis(truth, -1, 0)[: 3 if samples > 2 else 1]
    )


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_half_copied_picture_is_refused(name, tmp_path, noise):
    encode = imagecodecs.png_encode if name == "a.png" else imagecodecs.jpeg8_encode
    data = encode(noise(64, 64).astype(np.uint8))
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_a_stack_is_the_same_when_several_cores_decode_it(tmp_path, found, noise):
    truth = noise(19, 6, 8)
    tifffile.imwrite(tmp_path / "a.ome.tif", truth, compression="zlib", metadata={"axes": "ZYX"})
    with lending_cores(3):
        pixels = found(tmp_path)[0].read(0, (slice(2, None), slice(1, 5), slice(None)))
    np.testing.assert_array_equal(pixels, truth[2:, 1:5])
