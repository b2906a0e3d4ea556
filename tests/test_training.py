import pytest
import torch
from torch import nn

from fml.files import atomic_path
from fml.runtime import resolve_device, seeded
from fml.training import TrainingDivergedError, Update, cosine, train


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
