"""Dynamics dual embedding, with a masked autoregressive flow as the dual."""

import torch
import zuko
from torch import Tensor, nn

from fml.energy.objectives import Objective
from fml.energy.proposal import ProposalStream, energies_of
from fml.training import Update

FLOW_RATE = 3e-3


class DualEmbedding(Objective):
    """min over ψ, max over r of E_data ψ - E_r ψ + H(r), because log Z = max_r H(r) - E_r ψ (Dai et al., 2018).

    The flow r runs in the direction that draws rows and their densities in one pass.
    """

    def __init__(self, energy: nn.Module, data: Tensor, stream: ProposalStream, batch_size: int) -> None:
        super().__init__(energy, data, stream, batch_size)
        # Affine layers on one column compose to a Gaussian, so that case takes splines.
        kind = zuko.flows.MAF if data.shape[1] > 1 else zuko.flows.NSF
        self.flow = kind(data.shape[1], transforms=4, hidden_features=(64, 64)).to(data)
        self.to_support = self.proposal.bijection()
        unbounded = self.to_support.inv(data).clamp(-1e30, 1e30)
        self.centre, self.spread = unbounded.mean(0), unbounded.std(0, correction=0).clamp_min(1e-12)
        self.draws = data

    def other_updates(self, learning_rate: float) -> list[Update]:
        return [Update(self.flow_loss, torch.optim.Adam(self.flow.parameters(), FLOW_RATE, fused=True), 5.0)]

    def draw(self) -> tuple[Tensor, Tensor]:
        """Rows from r, and log r up to a constant."""
        noise = torch.randn(self.stream.batch_size, len(self.centre)).to(self.centre)
        standard, log_stretch = self.flow.transform().call_and_ladj(noise)
        unbounded = self.centre + self.spread * standard
        rows = self.to_support(unbounded)
        log_stretch = log_stretch + self.to_support.log_abs_det_jacobian(unbounded, rows).sum(-1)
        return rows, -noise.square().sum(-1) / 2 - log_stretch

    def loss(self, step: int) -> Tensor:
        # The flow's own update reuses these draws, with their graph.
        self.draws, self.draw_log_probs = self.draw()
        data_energies, draw_energies = self.energies(self.batch(), self.draws.detach())
        return data_energies.mean() - draw_energies.mean()

    def flow_loss(self, step: int) -> Tensor:
        return (energies_of(self.energy, self.draws) + self.draw_log_probs).mean()
