import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from fml.files import atomic_path
from fml.randomness import seeded
from fml.runtime import resolve_device
from fml.training import TrainingDivergedError, Update, adam, cosine, train


def noisy_regression(rate=0.05):
    model = nn.Linear(1, 1)

    def loss(step):
        inputs = torch.randn(8, 1)
        return (model(inputs) - 3 * inputs).square().mean()

    return model, [Update(loss, torch.optim.Adam(model.parameters(), rate))]


def test_a_run_cut_short_resumes_to_the_same_weights(tmp_path):
    def run(checkpoint, on_step=None):
        with seeded(1):
            model, updates = noisy_regression()
            history = train(model, updates, 90, schedule=cosine, check_every=20, checkpoint=checkpoint, on_step=on_step)
        return model.weight.item(), history.losses

    def interrupt(step):
        if step == 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "state.pt", interrupt)
    steps = []
    assert run(tmp_path / "state.pt", steps.append) == run(None)
    assert steps[0] == 41


def test_a_monitor_is_recorded_and_changes_nothing():
    def run(**options):
        with seeded(0):
            model = torch.nn.Linear(2, 1)
            update = Update(lambda step: model(torch.randn(4, 2)).square().mean(), torch.optim.SGD(model.parameters()))
            return train(model, [update], 25, check_every=10, **options)

    watched = run(monitor=lambda: {"draw": torch.rand(()).item()})
    assert watched.losses == run().losses
    assert list(watched.scores) == [0, 10, 20, 25]
    assert 0 == watched.scores[0]["seconds"] < watched.scores[25]["seconds"] == watched.seconds


def test_another_runs_checkpoint_is_refused(tmp_path):
    train(*noisy_regression(), 5, checkpoint=tmp_path / "state.pt")
    with pytest.raises(ValueError, match="other settings"):
        train(*noisy_regression(rate=0.5), 5, checkpoint=tmp_path / "state.pt")


def test_early_stopping_ends_at_the_best_checked_state():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    climb = Update(lambda step: -model.weight.sum(), torch.optim.SGD(model.parameters(), 1.0))
    history = train(model, [climb], 1000, validate=lambda: abs(model.weight.item() - 21), check_every=10, patience=3)
    assert (model.weight.item(), history.best_step, len(history.losses)) == (20, 20, 50)


@pytest.mark.parametrize("poison", [lambda weight: weight * torch.nan, lambda weight: (0 * weight).sqrt()])
def test_a_non_finite_loss_or_gradient_stops_the_run_and_keeps_the_last_good_state(poison):
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)

    def loss(step):
        return (poison(model.weight) if step == 24 else -model.weight).sum()

    with pytest.raises(TrainingDivergedError, match="step 25"):
        train(model, [Update(loss, torch.optim.SGD(model.parameters(), 1.0))], 25, check_every=10)
    assert model.weight.item() == 20


def test_seeding_is_reproducible_and_leaves_the_callers_stream_alone():
    before = torch.get_rng_state()
    with seeded(5):
        first = torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)
    with seeded(5):
        assert torch.equal(torch.rand(3), first)


@pytest.mark.parametrize(("name", "message"), [("gpu", "Unknown device"), ("cuda:99", "CUDA devices")])
def test_an_absent_device_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        resolve_device(name)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")

    def write():
        with atomic_path(path) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_losses_are_read_only_at_checks(monkeypatch):
    reads = []
    for name in ("item", "tolist", "__float__"):
        original = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda tensor, read=original: reads.append(1) or read(tensor))
    model = nn.Linear(1, 1)
    history = train(model, [Update(lambda step: model.bias.sum(), adam(model.parameters()))], 300, progress=False)
    assert (len(history.losses), len(reads)) == (300, 3)


def test_a_nan_that_a_distribution_meets_before_the_next_check_is_named_as_divergence():
    model = nn.Linear(1, 1, bias=False)

    def loss(step):
        return torch.distributions.Normal(model.weight, 1.0).mean.sum() * (torch.nan if step == 3 else 1)

    with pytest.raises(TrainingDivergedError, match="step 4"):
        train(model, [Update(loss, adam(model.parameters()))], 50)


def test_a_checkpoint_is_tied_to_its_identity_and_keeps_its_generator(tmp_path):
    def run(identity, **options):
        model, rng = nn.Linear(1, 1), torch.Generator().manual_seed(0)
        nn.init.zeros_(model.bias)
        update = Update(lambda noise: (model.bias - noise).square().sum(), adam(model.parameters()))
        batch = lambda step: torch.rand(1, generator=rng)  # noqa: E731
        return train(
            model, [update], 30, next_batch=batch, check_every=10, identity=identity, generators=[rng], **options
        )

    with pytest.raises(ZeroDivisionError):
        run([torch.ones(3), "a"], checkpoint=tmp_path / "state", on_step=lambda step: 1 / (step - 15))
    for other in ([torch.ones(4), "a"], [torch.ones(3), "b"]):
        with pytest.raises(ValueError, match="other settings"):
            run(other, checkpoint=tmp_path / "state")
    assert run([torch.ones(3), "a"], checkpoint=tmp_path / "state").losses == run([]).losses


def test_a_checkpoint_from_a_gpu_resumes_without_one(tmp_path):
    train(*noisy_regression(), 5, checkpoint=tmp_path / "state")
    saved = torch.load(tmp_path / "state")
    saved["streams"][1] = ("cuda", torch.zeros(16, dtype=torch.uint8))
    torch.save(saved, tmp_path / "state")
    assert len(train(*noisy_regression(), 5, checkpoint=tmp_path / "state").losses) == 5


def test_seeded_blocks_in_several_threads_do_not_disturb_each_other():
    def draw(seed):
        with seeded(seed):
            return [torch.rand(10_000).sum().item() for _ in range(50)]

    before = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(4))) == [draw(seed) for seed in range(4)]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_seed_holds_on_a_gpu_that_has_not_started_yet():
    code = """import torch
from fml.randomness import seeded
with seeded(0, torch.device("cuda")):
    print(torch.rand(3, device="cuda"))"""
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1
