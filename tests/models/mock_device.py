"""A stand-in for a GPU: it computes on the CPU, but takes the code's other branches and refuses mixed devices."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"  # the one device that autograd serves without a driver
INDEXING = (torch.ops.aten.index.Tensor, torch.ops.aten.index_put.default, torch.ops.aten.index_put_.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False

    def __new__(cls, held):
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return perform(operation, arguments, keywords or {})


def refuse_mixed_devices(operation, tensors):
    """As on CUDA, the CPU may supply only scalars, indices and either side of a copy."""
    on_cpu = [tensor for tensor in tensors if not isinstance(tensor, OnDevice) and tensor.ndim]
    if operation in INDEXING and isinstance(tensors[0], OnDevice):
        on_cpu = [tensor for tensor in on_cpu if tensor.is_floating_point()]
    if on_cpu and operation is not torch.ops.aten.copy_.default:
        raise RuntimeError(f"{operation} got tensors on two devices")


def perform(operation, arguments, keywords):
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
    on_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    if on_device:
        refuse_mixed_devices(operation, tensors)
    if keywords.get("device"):
        on_device = keywords["device"].type == DEVICE
        keywords = keywords | {"device": torch.device("cpu")}
    arguments, keywords = tree_map_only(OnDevice, lambda tensor: tensor.held, (arguments, keywords))
    result = operation(*arguments, **keywords)
    if not on_device:
        return result
    return tree_map_only(torch.Tensor, OnDevice, result)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        return perform(operation, arguments, keywords or {})


class Constructors(TorchFunctionMode):
    """Keep the values that PyTorch would discard when it makes a tensor on the meta device."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function is torch.Tensor.new_tensor and isinstance(arguments[0], OnDevice):
            return OnDevice(arguments[0].held.new_tensor(*arguments[1:], **keywords))
        if function in (torch.tensor, torch.as_tensor) and str(keywords.get("device")) == DEVICE:
            return OnDevice(function(*arguments, **keywords | {"device": "cpu"}))
        return function(*arguments, **keywords)


@contextmanager
def mock_device():
    with (
        mock.patch("bids_dpn.models.devices.resolve_device", str),
        mock.patch("torch.optim.adam._device_dtype_check_for_fused"),
        mock.patch("torch.random.fork_rng"),
        Operations(),
        Constructors(),
    ):
        yield DEVICE
