import gzip

import numpy as np
import pytest
import torch
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from fml.data.anomalies import Labelled, read_kddcup
from fml.data.images import read_cifar, read_digits
from fml.study.families.stein.clustering import ClusteringTask
from fml.study.families.stein.dagmm import fit_deep_mixture, pretrain
from fml.study.families.stein.depict import imbalance, refine, target_shares
from fml.study.families.stein.graph_cut import cut_graph


def test_the_graph_cut_follows_curved_clusters():
    rows, labels = make_moons(400, noise=0.05, random_state=0)
    assert adjusted_rand_score(labels, cut_graph(rows, 2, seed=0)) == 1


@pytest.mark.parametrize(("power", "first"), [(1, 0.9 / (0.9 + 0.1 * 2)), (2, 0.81 / (0.81 + 0.01 * 4))])
def test_the_target_is_a_power_of_appendix_bs_q(power, first):
    shares = torch.tensor([[0.9, 0.1], [0.7, 0.3]])  # The clusters' sizes are 1.6 and 0.4, whose roots are as 2 to 1.
    assert target_shares(shares, power)[0].tolist() == pytest.approx([first, 1 - first])


def test_imbalance_runs_from_nothing_to_the_log_of_the_clusters():
    assert [imbalance(torch.eye(4)[rows]) for rows in ([0, 1, 2, 3], [2, 2])] == pytest.approx([0, np.log(4)])


@pytest.fixture(scope="module")
def digits():
    task = ClusteringTask(dataset="digits", seed=0, device=torch.device("cpu"), width=8, pretraining_steps=400, steps=0)
    return task, np.concatenate(read_digits()[2:]).astype(np.intp)


def test_accuracy_matches_clusters_to_classes_one_to_one(digits):
    task, labels = digits
    assert task.score((labels + 3) % 10) == pytest.approx(dict.fromkeys(["accuracy", "test_accuracy", "nmi", "ari"], 1))
    assert task.score(labels // 2)["accuracy"] == pytest.approx(0.5, abs=0.01)


def test_depict_mends_a_start_in_which_two_images_of_five_are_anywhere(digits):
    (task, labels), rng = digits, np.random.default_rng(0)
    start = np.where(rng.random(len(labels)) < 0.4, rng.integers(10, size=len(labels)), labels)
    clusters = refine(task.auto_encoder, task.train, torch.tensor(start), 0.01, 300, None, guided_share=0.6).numpy()
    assert task.score(start)["accuracy"] < 0.66 < 0.85 < task.score(clusters)["accuracy"]


@pytest.mark.parametrize("alpha", [0, 0.3])
def test_the_deep_mixture_finds_rows_that_leave_the_datas_curve(alpha):
    def curve(count):
        return 0.5 + 0.4 * torch.cos(3 * torch.rand(count, 1) + torch.arange(12)) + 0.01 * torch.randn(count, 12)

    # Each column keeps its own distribution, so only their relation tells the odd rows.
    rows = curve(2000)
    model, odd = (
        fit_deep_mixture(pretrain(rows, 300), rows, alpha, 200),
        curve(200).gather(0, torch.randint(200, (200, 12))),
    )
    assert roc_auc_score(np.arange(400) >= 200, model.energy(model.encode(torch.cat([curve(200), odd])))) > 0.98


def test_the_anomaly_split_trains_on_inliers_alone_and_scales_by_them():
    rows = np.arange(100, dtype=np.float32)[:, None] * np.float32([1, 0])
    train, test = Labelled(rows, rows[:, 0] >= 80).split(0)
    assert (len(train), len(test.rows), test.anomalous.sum()) == (40, 60, 20)
    assert (train.min(), train.max()) == (0, 1)
    assert test.rows[test.anomalous, 0].min() > 1


def test_tuning_has_rows_of_its_own():
    table = Labelled(np.arange(100, dtype=np.float32)[:, None], np.arange(100) % 3 == 0)
    assert sorted([*table.part(True).rows[:, 0], *table.part(False).rows[:, 0]]) == [*range(100)]


def test_kddcups_categories_become_indicators_and_normal_traffic_the_anomaly(tmp_path):
    lines = [f"0,{protocol},http,SF,{'7,' * 37}{label}" for protocol, label in (("tcp", "normal."), ("udp", "smurf."))]
    (tmp_path / "kdd.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    table = read_kddcup(tmp_path / "kdd.gz")
    assert table.anomalous.tolist() == [True, False]
    assert table.rows[:, 38:].tolist() == [[1, 0, 1, 1], [0, 1, 1, 1]]


def test_a_cifar_record_is_a_label_and_then_red_green_and_blue(tmp_path):
    (tmp_path / "batch").write_bytes(bytes([7] + [10] * 1024 + [20] * 1024 + [30] * 1024))
    images = read_cifar(*[tmp_path / "batch"] * 6)
    assert (images.train_labels.tolist(), images.test_labels.tolist()) == ([7] * 5, [7])
    assert images.test[0, :, 31, 31].tolist() == [10, 20, 30]
