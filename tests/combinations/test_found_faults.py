"""Combinations that are apt to hang or fail. Those with a number are draws that the sample would miss."""

import pytest
from combinations.test_combinations import attempt
from support import sized

import simulator


@pytest.mark.parametrize("run", range(3))
def test_a_node_that_many_ask_has_turns_enough_to_reply(run):
    star = {"kind": "networkx", "generator": "star_graph", "args": [4]}
    scenario = {"network": star, "radio": "tsch", "nodes": "average", "consensus": {"average": "pairwise"}}
    assert simulator.run(scenario, run=run).status != "time_limit"


@pytest.mark.parametrize("nodes", ["parametric", "field", "size"])
@pytest.mark.parametrize("limit", [0.5, 30])
def test_a_run_that_ends_before_all_have_begun_to_count_is_scored(nodes, limit):
    scenario = {"network": sized("line", 4), "nodes": nodes, "clocks": {"late": 60}, "time_limit": limit}
    assert simulator.run(scenario).status == "time_limit"


def test_the_range_of_the_inputs_reaches_neighbours_that_take_turns_in_a_frame(tmp_path):
    assert attempt(271, tmp_path) != "time_limit"


def test_nodes_do_not_branch_on_a_tree_that_a_change_may_have_split(tmp_path):
    assert attempt(1481, tmp_path) != "time_limit"


def test_a_count_with_a_slice_that_heard_no_one_gives_no_estimate(tmp_path):
    assert attempt(1947, tmp_path) == "inexact"


def test_a_relay_that_is_cut_off_from_every_reading_stops(tmp_path):
    assert attempt(1652, tmp_path) != "time_limit"
