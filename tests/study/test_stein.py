import gzip

import numpy as np
import pytest
import torch
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from fml.data.anomalies import Labelled, read_kddcup
from fml.data.images import Images, read_cifar
from fml.study.stein.clustering import scores
from fml.study.stein.depict import sharpened
from fml.study.stein.graph_cut import cut_graph


def test_the_graph_cut_follows_curved_clusters():
    rows, labels = make_moons(400, noise=0.05, random_state=0)
    assert adjusted_rand_score(labels, cut_graph(rows, 2, seed=0)) == 1


def test_the_target_is_the_square_of_appendix_bs_formula():
    shares = torch.rand(50, 4).softmax(1)
    squares = (shares / shares.square().sum(0).sqrt()).square()
    torch.testing.assert_close(sharpened(shares), squares / squares.sum(1, keepdim=True))


def test_accuracy_matches_clusters_to_classes_one_to_one():
    labels = np.arange(100, dtype=np.uint8) % 10
    images = Images(np.empty(80), np.empty(20), labels[:80], labels[80:])
    assert scores((labels + 3) % 10, images) == pytest.approx(
        dict.fromkeys(["accuracy", "test_accuracy", "nmi", "ari"], 1)
    )
    assert scores(labels // 2, images)["accuracy"] == 0.5


def test_the_anomaly_split_trains_on_inliers_alone_and_scales_by_them():
    rows = np.arange(100, dtype=np.float32)[:, None] * np.float32([1, 0])
    train, test = Labelled(rows, rows[:, 0] >= 80).split(0)
    assert (len(train), len(test.rows), test.anomalous.sum()) == (40, 60, 20)
    assert (train.min(), train.max()) == (0, 1)
    assert test.rows[test.anomalous, 0].min() > 1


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
