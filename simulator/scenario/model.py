"""The one model of a scenario, behind validation, overrides, the schema and the key reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from simulator.base.errors import BadKey, InputError
from simulator.base.settings import Component, Settings, Sources, duration_or
from simulator.change.keys import Beacons, Change, Clocks, Mobility, Nodes
from simulator.engine.consensus.keys import ConsensusKeys
from simulator.network.layout import Topology
from simulator.plugins.behaviour import Behaviour
from simulator.plugins.protocol import Protocol
from simulator.plugins.radio import Radio
from simulator.radios.energy import Energy
from simulator.scenario.document import Document, KeyPath, to_yaml
from simulator.scenario.registry import choose, installed, load
from simulator.scenario.trace_keys import TraceKeys

_AUTO = duration_or("auto")


@dataclass(frozen=True)
class Kinds:
    """Annotates a key whose block is validated by the class that its `kind` names."""

    family: str
    base: type[Component]
    default: str | None = None
    computes: str | None = None

    def classes(self) -> dict[str, type[Component]]:
        loaded = {name: load(entry) for name, entry in sorted(installed(self.family).items())}
        return {
            name: kind
            for name, kind in loaded.items()
            if getattr(kind, "computes", None) in (self.computes, "both")
        }

    def _validate(self, block: Any, info: ValidationInfo) -> Any:
        chosen = choose(self.family, self.base, {} if block is None else block, info.context, self.default)  # type: ignore[arg-type]
        if self.computes and chosen.computes not in (self.computes, "both"):
            choices = ", ".join(self.classes())
            raise BadKey("kind", f"{chosen.kind} does not compute {self.computes}. Choose from: {choices}.")
        return chosen

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(
            lambda block: block and block.model_dump(mode="json")
        )
        return core_schema.with_info_plain_validator_function(self._validate, serialization=dump)

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        own_file = {"type": "string", "pattern": r"\.py:\w+$"}
        forms = [own_file, {"type": "object", "properties": {"kind": own_file}, "required": ["kind"]}]
        for name, kind in self.classes().items():
            kind.model_rebuild()
            keys = dict(handler.resolve_ref_schema(handler(kind.__pydantic_core_schema__)))
            required = keys.get("required", [])
            keys["properties"] = keys["properties"] | {"kind": {"const": name}}
            keys["required"] = required + ["kind"] * (name != self.default)
            forms += [keys] if required else [keys, {"const": name}]
        return {"anyOf": forms}


def _chosen(default: str, description: str) -> Any:
    return Field(default, validate_default=True, description=description)


class Consensus(ConsensusKeys):
    average: Annotated[Protocol, Kinds("protocols", Protocol, "auto", "average")] = _chosen(
        "auto", "The protocol behind `sensor.average`."
    )
    extremes: Annotated[Protocol, Kinds("protocols", Protocol, "flood", "extremes")] = _chosen(
        "flood", "The protocol behind `sensor.maximum` and `sensor.minimum`."
    )

    def why_no_tracking(self) -> str | None:
        if self.average.input_row is not None:
            return None
        kinds: dict[str, Any] = Kinds("protocols", Protocol, computes="average").classes()
        able = ", ".join(name for name, kind in kinds.items() if kind.input_row is not None)
        return f"{self.average.kind} cannot follow inputs that change. Choose from: {able}."


class Role(Settings):
    """Some nodes that differ from the rest. See [Roles](behaviours.md#roles)."""

    who: Nodes = Field(description="A list of ids, or a count or a share to draw.")
    nodes: Annotated[Behaviour | None, Kinds("behaviours", Behaviour)] = Field(
        None, description="Keys that replace those of `nodes` or, with a `kind`, another behaviour."
    )

    @field_validator("nodes", mode="wrap")
    @classmethod
    def _optional(cls, given: Any, validate: Any) -> Any:
        return None if given is None else validate(given)


class Scenario(Settings):
    """A motesim scenario."""

    seed: int = Field(1, ge=0, description="With `run`, fixes every random draw.")
    run: int = Field(0, ge=0, description="Number of the replication.")
    runs: int = Field(1, ge=1, le=1_000_000, description="Replications, numbered from `run`.")
    time_limit: Annotated[Literal["auto"] | float, _AUTO[0], _AUTO[1]] = Field(
        "auto", description="Simulated time at which the run is cut off; `auto` grows with the network."
    )
    network: Annotated[Topology, Kinds("networks", Topology)] = Field(description="Who can hear whom.")
    radio: Annotated[Radio, Kinds("radios", Radio, "lossy")] = _chosen("lossy", "What happens to frames.")
    consensus: Consensus = Field({}, validate_default=True, description="How nodes agree.")
    nodes: Annotated[Behaviour, Kinds("behaviours", Behaviour)] = Field(description="What each sensor does.")
    roles: dict[str, Role] = Field(
        {}, description="By name, nodes that differ. A `relay` adds nothing to any phase."
    )
    changes: list[Change] = Field(
        [], description="Crashes, joins and link failures. See [Change](change.md)."
    )
    mobility: Mobility | None = Field(None, description="Nodes move between random waypoints.")
    beacons: Beacons = Field({}, validate_default=True, description="How nodes find and forget neighbours.")
    clocks: Clocks = Field({}, validate_default=True, description="Drift, and late starts.")
    energy: Energy = Field({}, validate_default=True, description="Power drawn, and batteries.")
    trace: TraceKeys | None = Field(None, description="Write trace.parquet. See [Traces](traces.md).")
    sweep: dict[str, Any] = Field(
        {}, description="Dotted keys, each with a list or a range. See [Sweeps](sweeps.md)."
    )

    @model_validator(mode="before")
    @classmethod
    def _roles_inherit(cls, given: Any) -> Any:
        """A role may be written as its `who` alone. Its keys without a kind go on top of those of `nodes`."""
        if not (isinstance(given, dict) and isinstance(given.get("roles"), dict)):
            return given
        main = given["nodes"] if isinstance(given.get("nodes"), dict) else {"kind": given.get("nodes")}
        roles = {
            name: keys if isinstance(keys, dict) else {"who": keys} for name, keys in given["roles"].items()
        }
        for name, keys in roles.items():
            if isinstance(keys.get("nodes"), dict) and "kind" not in keys["nodes"]:
                roles[name] = keys | {"nodes": main | keys["nodes"]}
        return given | {"roles": roles}

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if getattr(self.nodes, "track", None) is True:  # the run then ends with its readings
            return self._tracks()
        if self.consensus.stop == "never" and self.time_limit == "auto":
            raise BadKey("consensus.stop", "with `never`, only the time limit ends the run. Set time_limit.")
        if self.time_limit == "auto" and any(keys.endless for keys in (*self.changes, self.mobility) if keys):
            raise BadKey("time_limit", "the network never stops changing, so consensus may not. Set a limit.")
        if self.changing and self.consensus.stop == "oracle":
            raise BadKey("consensus.stop", "the oracle needs a fixed network. Use `rounds` or a duration.")
        return self

    def _tracks(self) -> Self:
        if refusal := self.consensus.why_no_tracking():
            raise BadKey("consensus.average", refusal)
        if self.consensus.stop != "rounds":
            raise BadKey("consensus.stop", "is for phases, and tracking never stops. Remove it.")
        return self

    @model_validator(mode="after")
    def _mote_can_send(self) -> Self:
        self.energy.check_power(self.radio.sent_power())
        return self

    @property
    def changing(self) -> bool:
        return self._stirred or self.energy.battery is not None

    @property
    def probing(self) -> bool:
        """Whether beacons only ask after silent neighbours, since only batteries change the network."""
        return self.changing and not self._stirred and self.beacons.interval == "auto"

    @property
    def _stirred(self) -> bool:
        return any((self.changes, self.mobility, self.beacons.discover, self.network.changes))


class Loaded(NamedTuple):
    """A valid scenario, and where it came from."""

    scenario: Scenario
    sources: Sources
    document: Document

    def as_yaml(self) -> str:
        return to_yaml(self.scenario.model_dump(mode="json"))

    @contextmanager
    def within(self, *block: str) -> Iterator[None]:
        """Give the file and line to a fault found later in one of this block's keys."""
        try:
            yield
        except BadKey as error:
            raise InputError(self.document.explain((*block, *error.key), error.problem)) from None


def validate(document: Document, sources: Sources | None = None) -> Loaded:
    sources = sources or Sources(document.folder)
    with explained(document):
        return Loaded(Scenario.model_validate(document.data, context=sources), sources, document)


@contextmanager
def explained(document: Document, path: KeyPath = ()) -> Iterator[None]:
    """Turn pydantic's report on the block at `path` into lines that name the file and the line."""
    try:
        yield
    except ValidationError as failure:
        block: Any = document.data
        for key in path:
            block = block[key]
        faults = dict(_fault(error, block) for error in failure.errors())
        lines = (document.explain((*path, *key), problem) for key, problem in faults.items())
        raise InputError("\n".join(lines)) from None


def _fault(error: Any, data: Any) -> tuple[KeyPath, str]:
    path: list[str | int] = []
    for step in error["loc"]:  # leave out the steps that name a union's member
        if (isinstance(data, dict) and step in data) or (isinstance(data, list) and isinstance(step, int)):
            path.append(step)
            data = data[step]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        return (*path, *cause.key), cause.problem
    if cause is not None:
        return tuple(path), str(cause)
    if error["type"] == "missing":
        return (*path, error["loc"][-1]), "this key is required. Add it."
    if error["type"] == "model_type":
        return tuple(path), f"must be a mapping of keys to values (found {error['input']!r})"
    problem = error["msg"].replace("Input should", "must").partition(", unable")[0]
    return tuple(path), f"{problem} (found {error['input']!r})"
