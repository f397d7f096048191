"""StarDist's and Cellpose's networks, with random weights, since the weights do not change the time.

Each function prepares a model and returns the call to time. Scaling the image and turning the network's
output into labels are left out, in the peers' favour.
"""

import numpy as np


def stardist(image, spacing_um):
    import tensorflow as tf
    from csbdeep.utils import normalize
    from stardist import Rays_GoldenSpiral
    from stardist.models import Config2D, Config3D, StarDist2D, StarDist3D

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    image = normalize(image, 1, 99.8)
    if image.ndim == 2:
        model = StarDist2D(Config2D(n_rays=32, grid=(2, 2)), basedir=None)
        model.predict(image, verbose=0)
    else:
        # The layout of StarDist's own 3D demonstration model.
        anisotropy = tuple(np.divide(spacing_um, min(spacing_um)))
        rays = Rays_GoldenSpiral(96, anisotropy=anisotropy)
        config = Config3D(rays=rays, grid=(1, 2, 2), anisotropy=anisotropy, backbone="resnet")
        model = StarDist3D(config, basedir=None)
        model.predict(image[:8, :32, :32], verbose=0)
    return lambda: model.predict(image, verbose=0)


def cellpose(image):
    from cellpose import core, transforms
    from cellpose.resnet_torch import CPnet

    # Cellpose 3's defaults on a CPU: two channels, tiles of 224 pixels, and MKL-DNN.
    network = CPnet([2, 32, 64, 128, 256], 3, 3, mkldnn=True).eval()
    batch = np.repeat(transforms.normalize99(image.astype(np.float32))[None, ..., None], 2, axis=-1)
    core.run_net(network, batch[:, :224, :224], bsize=224)
    return lambda: core.run_net(network, batch, bsize=224)
