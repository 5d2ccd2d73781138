"""From score files to figures and reports. Nothing here needs a model."""
