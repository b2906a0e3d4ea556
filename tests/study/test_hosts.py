import sys

import pytest

from fml.study.hosts import require_usable_python
from fml.study.names import ConfigError


def test_a_python_with_a_space_in_its_path_is_refused_on_a_cluster_only(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/home/my lab/env/bin/python")
    monkeypatch.setattr(sys, "prefix", "/home/my lab/env")
    require_usable_python(on_a_cluster=False, using_conda=False)
    with pytest.raises(ConfigError, match="ln -s '/home/my lab/env'"):
        require_usable_python(on_a_cluster=True, using_conda=False)


def test_conda_is_refused_outside_a_clone(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="needs a clone"):
        require_usable_python(on_a_cluster=False, using_conda=True)
