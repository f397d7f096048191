"""CellProfiler 4's modules for nuclei, cells, intensity, shape and texture, in one process and without Java.

The settings are its defaults, except that the size range is half to twice the true diameter, objects on the
border or outside that range are kept, and cells grow 10 pixels from their nuclei.
"""

# ruff: noqa: E402
from cellprofiler_core import preferences

preferences.set_headless()  # Before the modules, which would import the graphical interface.

from cellprofiler.modules.identifyprimaryobjects import IdentifyPrimaryObjects
from cellprofiler.modules.identifysecondaryobjects import IdentifySecondaryObjects
from cellprofiler.modules.measureobjectintensity import MeasureObjectIntensity
from cellprofiler.modules.measureobjectsizeshape import MeasureObjectSizeShape
from cellprofiler.modules.measuretexture import MeasureTexture
from cellprofiler_core.image import Image, ImageSetList
from cellprofiler_core.measurement import Measurements
from cellprofiler_core.object import ObjectSet
from cellprofiler_core.pipeline import Pipeline
from cellprofiler_core.workspace import Workspace


def analyse_field(pixels, diameter_px):
    """Measure the nuclei in pixels that lie between 0 and 1, and return how many there are."""
    pipeline, image_sets, objects = Pipeline(), ImageSetList(), ObjectSet()
    images, measurements = image_sets.get_image_set(0), Measurements(mode="memory")
    images.add("DNA", Image(pixels))
    for number, module in enumerate([_nuclei(diameter_px), _cells(), *_measuring()], 1):
        module.set_module_num(number)
        pipeline.add_module(module)
        module.run(Workspace(pipeline, module, images, objects, measurements, image_sets))
    return int(objects.get_objects("Nuclei").count)


def _nuclei(diameter_px):
    module = IdentifyPrimaryObjects()
    module.x_name.value, module.y_name.value = "DNA", "Nuclei"
    module.size_range.min, module.size_range.max = round(diameter_px / 2), round(2 * diameter_px)
    module.exclude_size.value = module.exclude_border_objects.value = False
    return module


def _cells():
    module = IdentifySecondaryObjects()
    module.x_name.value, module.y_name.value, module.image_name.value = "Nuclei", "Cells", "DNA"
    module.method.value, module.distance_to_dilate.value = "Distance - N", 10
    return module


def _measuring():
    intensity, shape, texture = MeasureObjectIntensity(), MeasureObjectSizeShape(), MeasureTexture()
    intensity.objects_list.value = shape.objects_list.value = texture.objects_list.value = "Nuclei"
    intensity.images_list.value = texture.images_list.value = "DNA"
    texture.images_or_objects.value = "Objects"
    return intensity, shape, texture
