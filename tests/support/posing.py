"""The CPU plugin posing as a GPU or a TPU; see tests/runtime/posing_plugin.cpp."""


def posing(bin_dir, platform, **more):
    """The environment in which ablate takes it for that platform's plugin."""
    # Without the second, ablate loads no TPU plugin on a machine that has no TPU.
    return {"ABLATE_PJRT_PLUGIN": bin_dir.parent / f"lib/posing_{platform}.so", "TPU_SKIP_MDS_QUERY": 1} | more
