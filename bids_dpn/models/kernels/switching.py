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


def _paired_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """Return left[i] . right[j] for each pair of rows i and j, without copying the rows.

    The gradient of ``embedding_bag``'s weights is the one kernel of PyTorch that computes this.
    """
    unused_offsets, sum_mode = left_rows.new_zeros(1), 0
    return torch.ops.aten._embedding_bag_per_sample_weights_backward(
        left, right, right_rows, unused_offsets, left_rows, sum_mode
    )


class PathSum:
    """Accumulates that sum for each of a model's `paths`. A unit is one channel of the first layer at one volume.

    `drive`, (volumes, channels), is d and `bias` is b. `nodes` are the steps' values of s, in rising order. `weight`,
    (out, channels, taps), is the second convolution's.
    """

    def __init__(self, drive: Tensor, bias: Tensor, nodes: Tensor, weight: Tensor, paths: int) -> None:
        self.weight = weight
        self.n_volumes = len(drive)
        self.reach = weight.shape[2] // 2
        # (channels, taps x out): a channel's row, times the window of G around a volume, is W' G at that unit.
        self.transpose_rows = weight.flip(2).permute(1, 2, 0).flatten(1).contiguous()

        starts_on = torch.addcmul(bias, nodes[0], drive) > 0
        self.ends_on = torch.addcmul(bias, nodes[-1], drive) > 0
        volume, channel = (starts_on != self.ends_on).nonzero().unbind(1)
        switches_at = -bias[channel] / drive[volume, channel]
        step_before = torch.searchsorted(nodes, switches_at).clamp(1, len(nodes) - 1) - 1

        # The units that switch are sorted by step, so those of consecutive steps are one slice.
        self.step, order = step_before.sort(stable=True)
        self.volume, self.channel = volume[order], channel[order]
        all_steps = torch.arange(len(nodes) + 1, device=drive.device)
        self.first_unit_of_step = torch.searchsorted(self.step, all_steps).tolist()

        self.at_switch = drive.new_zeros(paths, len(order))  # W' G_k of each unit that switches
        self.running_sum = drive.new_zeros(paths, self.n_volumes * len(weight))  # G at the latest step

    def add(self, path: int, start: int, grad: Tensor, weights: Tensor) -> None:
        """Take one path's gradients, (steps x volumes, out), at the steps from `start` on, and those steps' weights."""
        n_steps, n_out = len(weights), grad.shape[1]
        cumulative_weights = weights.expand(n_steps, -1).tril()
        sums = torch.addmm(self.running_sum[path], cumulative_weights, grad.view(n_steps, -1))  # G at each step
        self.running_sum[path] = sums[-1]

        units = slice(self.first_unit_of_step[start], self.first_unit_of_step[start + n_steps])
        if units.start == units.stop:
            return
        padding = self.reach * n_out
        padded = functional.pad(sums, (padding, padding))
        windows = padded.view(-1).unfold(0, self.transpose_rows.shape[1], n_out)  # one from each padded volume on
        window_of_unit = (self.step[units] - start) * (self.n_volumes + 2 * self.reach) + self.volume[units]
        self.at_switch[path, units] = _paired_dots(windows, window_of_unit, self.transpose_rows, self.channel[units])

    def totals(self) -> Tensor:
        """Return the integrated gradient at the first convolution's output, (paths x volumes, channels)."""
        n_paths = len(self.running_sum)
        last_sums = self.running_sum.view(n_paths * self.n_volumes, -1)
        at_end, _ = DirectKernel(self.weight).backward(last_sums, (self.n_volumes,) * n_paths)
        total = at_end.reshape(n_paths, self.n_volumes, -1) * self.ends_on
        signs = torch.where(self.ends_on[self.volume, self.channel], -1, 1)
        total[:, self.volume, self.channel] += self.at_switch * signs
        return total.flatten(0, 1)
