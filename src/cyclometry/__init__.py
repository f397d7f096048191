"""Cell-cycle profiles from fluorescence microscope images."""
