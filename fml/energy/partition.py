"""`log_partition`: an estimate of log Z that is checked before it is returned."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, Independent, MixtureSameFamily, Normal

from fml.energy.hais import annealed_log_weights
from fml.energy.proposal import Energy, Proposal, log_weights_of
from fml.energy.weights import NORMAL_95, LogPartition, PoorProposalError, effective_sample_size, normal_estimate
from fml.runtime import choose, evaluating, require_counts, seeded

PILOT_SAMPLES = 16_384
MIN_SAMPLES, MAX_SAMPLES = 100_000, 1_000_000
WANTED_MARGIN = 0.007
PROBE_SAMPLES = 16_384
PROBE_WIDTHS = (2.0, 4.0, 10.0, 30.0)


def log_partition(
    energy: Energy,
    proposal: Distribution,
    method: str = "auto",
    *,
    samples: int | None = None,
    chains: int = 1000,
    steps: int | None = None,
    random_state: int | None = None,
) -> LogPartition:
    """Estimate log Z = log ∫ exp(-energy(x)) dx over the support of `proposal`.

    Args:
        energy: a module or function from (n, columns) rows to n energies. The work is done on a module's
            device, or else on the proposal's.
        proposal: a torch distribution over rows.
        method: "importance" weighs `samples` draws from the proposal: by default enough for ±0.007, up
            to a million. "hais" anneals `chains` of them to the model by Hamiltonian moves, through `steps`
            temperatures: by default as many as a pilot run finds necessary.
            "auto" uses "importance", and "hais" if that is refused.

    Raises:
        PoorProposalError: if the weights are too uneven to trust, or a wider search finds mass that the
            proposal missed. No finite search can rule out a distant, narrow mode.
    """
    require_counts(20, chains=chains, samples=MIN_SAMPLES if samples is None else samples)
    if steps is not None:
        require_counts(steps=steps)
    with seeded(random_state), evaluating(energy):
        source = Proposal(proposal, energy)
        weighers: dict[str, Callable[[], Tensor]] = {
            "importance": lambda: _importance_log_weights(energy, source, samples),
            "hais": lambda: annealed_log_weights(energy, source, chains, steps),
        }

        def estimate(name: str) -> LogPartition:
            result = normal_estimate(weighers[name](), name)
            _refuse_missed_mass(energy, source, result)
            return result

        choose("method", method, {"auto": None, **weighers})
        if method != "auto":
            return estimate(method)
        try:
            return estimate("importance")
        except PoorProposalError:
            return estimate("hais")


def _importance_log_weights(energy: Energy, proposal: Proposal, samples: int | None) -> Tensor:
    def weigh(count: int) -> Tensor:
        sizes = [min(16_384, count - done) for done in range(0, count, 16_384)]
        return torch.cat([log_weights_of(energy, *proposal.sample(size)) for size in sizes])

    if samples is None:
        relative_variance = PILOT_SAMPLES / effective_sample_size(weigh(PILOT_SAMPLES)) - 1
        wanted = relative_variance * (NORMAL_95 / WANTED_MARGIN) ** 2
        samples = math.ceil(max(wanted, MIN_SAMPLES)) if wanted < MAX_SAMPLES else MAX_SAMPLES
    return weigh(samples)


def _refuse_missed_mass(energy: Energy, proposal: Proposal, estimate: LogPartition) -> None:
    """Weights say nothing about where the proposal never goes, so look there with much wider draws."""
    rows, _ = proposal.sample(1024)
    spread = rows.std(0).clamp_min(1e-12) * rows.new_tensor(PROBE_WIDTHS).unsqueeze(-1)
    wide = MixtureSameFamily(
        Categorical(rows.new_ones(len(PROBE_WIDTHS))), Independent(Normal(rows.mean(0), spread), 1)
    )
    rows, log_probs = Proposal(wide).sample(PROBE_SAMPLES)
    inside = proposal.contains(rows)
    if not inside.any():
        return
    log_weights = log_weights_of(energy, rows[inside], log_probs[inside]).double().nan_to_num(-math.inf)
    shares = (log_weights - estimate.upper).clamp_max(300).exp() / PROBE_SAMPLES
    total, capped = float(shares.sum()), shares.clamp_max(0.02)
    error = math.sqrt(max(float(capped.square().sum() - capped.sum() ** 2 / PROBE_SAMPLES), 0))
    # Either an underestimate is still many standard errors higher, or Markov's inequality alone convicts.
    if float(capped.sum()) - 4 * error > 1 or total > 10_000:
        raise PoorProposalError(
            f"The proposal is too poor to estimate log Z: it gives {estimate.value:.2f}, but a wider search "
            f"finds mass worth {estimate.upper + math.log(total):.2f}. Use a proposal that covers every mode, "
            "and check that exp(-energy) is integrable."
        )
