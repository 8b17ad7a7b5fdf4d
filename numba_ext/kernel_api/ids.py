"""A work-item's place in the launch, for kernels and helpers that take no item."""

from .running import current


def get_global_id(dim: int) -> int:
    """Return the work-item's index in the launch, in one dimension."""
    return current("get_global_id").nd_item.get_global_id(dim)


def get_local_id(dim: int) -> int:
    """Return the work-item's index in its work-group, in one dimension."""
    return current("get_local_id").nd_item.get_local_id(dim)


def get_group_id(dim: int) -> int:
    """Return the work-group's index in one dimension."""
    return current("get_group_id").nd_item.get_group().get_group_id(dim)


def get_global_size(dim: int) -> int:
    """Return the size of the launch in one dimension."""
    return current("get_global_size").nd_item.get_global_range(dim)


def get_local_size(dim: int) -> int:
    """Return the size of the work-group in one dimension."""
    return current("get_local_size").nd_item.get_local_range(dim)


def get_num_groups(dim: int) -> int:
    """Return the number of work-groups in one dimension."""
    return current("get_num_groups").nd_item.get_group().get_group_range(dim)
