"""A finished model's variables as the start of further training."""

from flax import traverse_util

from liveness_jax.models.contract import Variables


def continue_from(finished: Variables, fresh: Variables) -> Variables:
    """By layer and not by collection, since other blocks may be frozen this time."""
    by_layer = {tuple(path): leaf for (_, *path), leaf in traverse_util.flatten_dict(finished).items()}
    flat = traverse_util.flatten_dict(fresh)
    for path in flat:
        # Batch norm's averages start with no weight, or the old data's would linger for hundreds of steps.
        if path[-1] != "total_weight":
            flat[path] = by_layer[path[1:]]
    return traverse_util.unflatten_dict(flat)
