"""The assertions' failure messages and replay commands, and the baseline fixture."""

import json
import shlex

import networkx as nx
import pytest

from tests import user_models
from wlkit.testing import assert_baseline, assert_distinguishes, assert_invariant, assert_matches_wl


def parse_replay_arguments(failure):
    (line,) = (line for line in str(failure.value).splitlines() if line.startswith("Replay: "))
    return shlex.split(line)[2:]


def test_a_failure_shows_distance_and_noise_and_can_be_replayed(cli):
    with pytest.raises(AssertionError, match=r"distance \S+, noise \S+") as failure:
        assert_distinguishes(user_models.sage, nx.path_graph(3), nx.complete_graph(3))
    cli(*parse_replay_arguments(failure), "--fail-on-collapse", status=1)


def test_matching_wl_shows_the_smallest_pair(cli):
    assert assert_matches_wl(user_models.gin(1)).matched_level == "1-wl"
    with pytest.raises(AssertionError, match="3 nodes; edges 0-1 0-2 1-2") as failure:
        assert_matches_wl(user_models.sage)
    cli(*parse_replay_arguments(failure), status=1)


@pytest.mark.parametrize(
    ("model", "fault"),
    [(user_models.lstm, "order-dependent"), (user_models.layer_norm, "batch-dependent")],
)
def test_assert_invariant_names_the_fault(model, fault):
    with pytest.raises(AssertionError, match=f"(?s){fault}.*changes by"):
        assert_invariant(model)


def test_a_baseline_fails_when_a_pair_is_lost(pytester):
    def run_pytest(model, *flags):
        pytester.makepyfile(test_it=f"def test_power(wlkit_baseline): wlkit_baseline({model!r})")
        return pytester.inline_run("-p", "no:cacheprovider", *flags).getfailures()

    assert "--wlkit-update-baseline" in str(run_pytest("gcn")[0].longrepr)
    assert not run_pytest("gcn", "--wlkit-update-baseline")
    stored = (path := pytester.path / "wlkit-baselines/test_it.test_power.json").read_text()
    assert "star-vs-path" in json.loads(stored)["separated"]
    assert not run_pytest("gcn")
    assert "The smallest lost pair is p3-vs-k3" in str(run_pytest("gcn-mean")[0].longrepr)
    assert path.read_text() == stored


def test_a_baseline_of_format_version_1_opens(tmp_path):
    (path := tmp_path / "a.json").write_text(
        '{"format": "wlkit-baseline", "version": 1, "separated": ["c4-vs-k4", "paths:2"]}'
    )
    assert assert_baseline("gin", path) == ["c4-vs-k4", "paths:2"]
    path.write_text(path.read_text().replace("1,", "3,"))
    with pytest.raises(ValueError, match="version 3"):
        assert_baseline("gin", path)


def test_the_replay_keeps_the_roots(cli):
    with pytest.raises(AssertionError) as failure:
        assert_distinguishes("gin", "star-vs-path", roots=(1, 0), layers=1)
    cli(*parse_replay_arguments(failure), "--fail-on-collapse", status=1)


def test_baselines_never_share_a_file(pytester):
    pytester.makepyfile(
        test_it="""
        import pytest

        @pytest.mark.parametrize("sign", "+*")
        def test_power(wlkit_baseline, sign):
            wlkit_baseline("mlp")
            wlkit_baseline("mlp", layers=1)
        """
    )
    assert not pytester.inline_run("--wlkit-update-baseline").getfailures()
    assert len(list(pytester.path.glob("wlkit-baselines/*"))) == 4
