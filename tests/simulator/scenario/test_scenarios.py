from contextlib import suppress

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SCENARIOS, load, simulate

from simulator import InputError, PluginError
from simulator.scenario.reference import json_schema, key_reference

BASE = "network: {kind: ring, size: 5}\nnodes: average\n"


@pytest.fixture
def parse(tmp_path):
    def parse(text, *assignments):
        (tmp_path / "s.yaml").write_text(text)
        return load(tmp_path / "s.yaml", None, assignments)

    return parse


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("radio:\n  los: 0.3", "s.yaml:4: radio.los: unknown key. Did you mean 'loss'"),
        ("sead: 3", "s.yaml:3: sead: unknown key. Did you mean 'seed'"),
        ("radio:\n  loss: 0.1\n  loss: 0.2", r"s.yaml:5: the key 'loss' is repeated \(first on line 4\)"),
        ("radio:\n  loss: 30", r"s.yaml:4: radio.loss: must be less than or equal to 1 \(found 30\)"),
        ("radio: {loss: true}", "radio.loss: true or false makes no sense"),
        ("radio: {loss: nan}", "radio.loss: must be a finite number"),
        ("radio: {delay: 2 weeks}", "radio.delay: '2 weeks' is not a duration"),
        ("radio: {delay: -1 ms}", "radio.delay: must be a duration from 0"),
        ("radio: {delay: {kind: exponential}}", "radio.delay.mean: this key is required"),
        ("radio: losy", "s.yaml:3: radio.kind: unknown kind 'losy'. Did you mean 'lossy'"),
        ("consensus: {average: flood}", "flood does not compute average. Choose from: admm, auto, broadcast"),
        ("consensus: {stop: round}", "consensus.stop: .*Did you mean 'rounds'"),
        ("consensus: {stop: never}", "s.yaml:3: consensus.stop: .*Set time_limit"),
        ("consensus: {average: gone.py:X}", "s.yaml:3: consensus.average: there is no file .*gone.py"),
        ("consensus: pairwise", "consensus: must be a mapping"),
        ("time_limit: 0", "time_limit: must be auto or a duration above 0"),
        ("radio: {loss: 0.1", "s.yaml:3: not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []", "s.yaml:3: the tag .* is not supported"),
        ("seed: " + "[" * 5000, "nested more than 40"),
        ("seed: &a [*a]", "aliases expand"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "aliases expand",
        ),
        ("#" * (1 << 20), "at most 1,048,576 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_give_the_line_the_cause_and_a_fix(parse, extra, words):
    with pytest.raises(InputError, match=words):
        parse(BASE + extra)


def test_the_command_line_exits_with_2_and_no_traceback(tmp_path):
    (tmp_path / "links.csv").write_text("1,2\n")
    (tmp_path / "s.yaml").write_text("nodes: max\nnetwork:\n  kind: links\n  file: link.csv\n")
    for command in (["s.yaml"], ["check", "s.yaml"]):
        done = simulate(*command, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith("error: s.yaml:4: network.file: there is no file")
        assert done.stderr.endswith("Did you mean 'links.csv'?\n")
    assert "2 nodes" in simulate("check", "s.yaml", "--set", "network.file=links.csv", cwd=tmp_path).stdout
    assert not (tmp_path / "results").exists()


def test_numbers_durations_and_merges(parse):
    scenario = parse(
        "network: {<<: [&ring {kind: ring, size: 1e3}, {size: 9, keep: all}], keep: largest}\n"
        "consensus: {tolerance: 1e-6, period: 1.5 min, stop: 2h}\n"
        "radio: {delay: 250us}\nnodes: max\nseed: 010"
    ).scenario
    assert (scenario.network.size, scenario.network.keep, scenario.seed) == (1000, "largest", 10)
    assert (scenario.consensus.tolerance, scenario.consensus.period, scenario.consensus.stop) == (
        1e-6,
        90,
        7200,
    )
    assert scenario.radio.delay == 0.00025


def test_names_stay_text_also_in_the_saved_scenario(parse, plugin):
    kind = plugin(
        "\nclass Mine(Behaviour):\n    ids: list[str]\n    flag: bool\n    def run(self, sensor): pass"
    )
    text = BASE.replace("average", f"{{kind: {kind}, flag: no, ids: [no, 007, 1.10, 1e3, 5, 1:30]}}")
    for loaded in (parse(text), parse(parse(text).as_yaml())):
        assert loaded.scenario.nodes.ids == ["no", "007", "1.10", "1e3", "5", "1:30"]
        assert loaded.scenario.nodes.flag is False


def test_set_reaches_into_bare_kinds_and_names_itself_in_errors(parse):
    scenario = parse(BASE, "nodes.dimension=3", "radio.loss=1e-2", "network={kind: line, size: 2}").scenario
    assert (scenario.nodes.dimension, scenario.radio.loss, scenario.network.kind) == (3, 0.01, "line")
    for assignment, words in (
        ("network.size=0", "^--set network.size=0: network.size: must"),
        ("x", "KEY=VALUE"),
    ):
        with pytest.raises(InputError, match=words):
            parse(BASE, assignment)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\ndef broken(:", r"mine.py:2: invalid syntax"),
        ("\nclass Mines(Behaviour): pass", "no class Mine. Did you mean 'Mines'"),
        ("\nclass Mine: pass", "not a subclass of simulator.Behaviour"),
        ("\nclass Mine(Behaviour): pass", "does not define run"),
    ],
)
def test_unusable_plugins(parse, plugin, source, words):
    with pytest.raises(InputError, match=words):
        parse(BASE, f"nodes={plugin(source)}")


def test_a_plugin_from_an_installed_package(tmp_path):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text(
        "[motesim.behaviours]\nspread = extra:Variance\n"
    )
    (tmp_path / "extra.py").write_text((SCENARIOS / "variance.py").read_text())
    (tmp_path / "s.yaml").write_text(BASE.replace("average", "spread"))
    assert "converged" in simulate("s.yaml", "--no-plots", cwd=tmp_path, PYTHONPATH=".").stdout
    (tmp_path / "extra.py").write_text((SCENARIOS / "variance.py").read_text().replace("20", "300"))
    assert "results/s-2" in simulate("s.yaml", "--no-plots", cwd=tmp_path, PYTHONPATH=".").stdout


def test_a_plugins_broken_validator_is_reported_at_its_line(parse, plugin):
    source = """
        from pydantic import model_validator
        class Mine(Behaviour):
            def run(self, sensor): pass
            @model_validator(mode="after")
            def check(self): return 1 / 0
    """
    with pytest.raises(PluginError, match=r"mine\.py:6: ZeroDivisionError"):
        parse(BASE, f"nodes={plugin(source)}")


def test_the_schema_accepts_the_examples_and_refuses_a_slip():
    validator = jsonschema.Draft202012Validator(json_schema())
    for path in SCENARIOS.glob("*.yaml"):
        if not path.name.startswith("study"):  # a swept key may be absent from its block
            validator.validate(yaml.safe_load(path.read_text()))
    assert validator.is_valid(yaml.safe_load(BASE.replace("average", "{kind: field, kernel: spline}")))
    for slip in ("radio: {los: 1}", "radio: {loss: 2}", "consensus: {average: flood}", "time_limit: soon"):
        assert not validator.is_valid(yaml.safe_load(BASE + slip))


def test_the_key_reference_is_current():
    assert (ROOT / "docs/keys.md").read_text("utf-8").strip() == key_reference().strip(), "run `make docs`"


KEYS = ["seed", "time_limit", "network", "network.size", "network.kind", "radio", "radio.delay", "nodes"]
KEYS += [
    "consensus",
    "consensus.stop",
    "consensus.average",
    "nodes.data",
    "nodes.data.value",
    "nodes.data.file",
]
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)


@settings(max_examples=300)
@given(
    st.sampled_from(KEYS), LEAVES | st.lists(LEAVES) | st.dictionaries(st.sampled_from(["kind", "x"]), LEAVES)
)
def test_any_value_gives_a_scenario_or_a_clear_error(key, value):
    with suppress(InputError):
        assert load(yaml.safe_load(BASE), {key: value}).as_yaml()
