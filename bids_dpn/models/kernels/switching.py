"""The second convolution's backward pass, summed over an integration path, for the price of about one step.

A unit of the first layer is relu(b + s d), so it switches at most once as s grows. With G_k the weighted sum of the
gradients that reach the second convolution at steps 1 to k, and W' that convolution's transpose, the unit's total is

    (W' G_last) if it ends on,  -/+ (W' G_k) if it switches on/off after step k

The second term is one dot product for each unit that switches, where a convolution at every step computes them all.
"""

import torch
from torch import Tensor
from torch.nn import functional

from bids_dpn.models.kernels.convolution import DirectKernel


class PathSum:
    """Sums over the steps for each of a model's paths. `drive` is d, (volumes, channels), and `nodes` are the steps."""

    def __init__(self, drive: Tensor, bias: Tensor, nodes: Tensor, weight: Tensor, paths: int) -> None:
        self.weight, self.volumes, self.reach = weight, len(drive), weight.shape[2] // 2
        self.rows = weight.flip(2).permute(1, 2, 0).flatten(1).contiguous()  # a row times a window of G is W' G
        self.ends_on = torch.addcmul(bias, nodes[-1], drive) > 0
        time, channel = (self.ends_on ^ (torch.addcmul(bias, nodes[0], drive) > 0)).nonzero().unbind(1)
        before = torch.searchsorted(nodes, -bias[channel] / drive[time, channel]).clamp(1, len(nodes) - 1) - 1
        self.step, order = before.sort(stable=True)
        self.time, self.channel = time[order], channel[order]
        self.firsts = torch.searchsorted(self.step, torch.arange(len(nodes) + 1, device=drive.device)).tolist()
        self.products = drive.new_zeros(paths, len(order))
        self.sums = drive.new_zeros(paths, self.volumes * len(weight))

    def add(self, path: int, start: int, grad: Tensor, weights: Tensor) -> None:
        """Take the gradients, (steps x volumes, channels), of the steps from `start` on."""
        count, channels = len(weights), grad.shape[1]
        sums = torch.addmm(self.sums[path], weights.expand(count, -1).tril(), grad.view(count, -1))
        self.sums[path] = sums[-1]
        units = slice(self.firsts[start], self.firsts[start + count])
        if units.start < units.stop:
            padded = functional.pad(sums, (self.reach * channels,) * 2)
            windows = padded.view(-1).unfold(0, self.rows.shape[1], channels)
            which = (self.step[units] - start) * (self.volumes + 2 * self.reach) + self.time[units]
            dots = torch.ops.aten._embedding_bag_per_sample_weights_backward  # windows[which] . rows[channel], uncopied
            self.products[path, units] = dots(windows, self.rows, self.channel[units], which[:1] * 0, which, 0)

    def totals(self) -> Tensor:
        """Return the integrated gradient at the first convolution's output, (paths x volumes, channels)."""
        paths = len(self.sums)
        whole = DirectKernel(self.weight).backward(self.sums.view(paths * self.volumes, -1), (self.volumes,) * paths)[0]
        total = whole.reshape(paths, self.volumes, -1) * self.ends_on
        total[:, self.time, self.channel] += self.products * (1 - 2 * self.ends_on[self.time, self.channel].int())
        return total.flatten(0, 1)
