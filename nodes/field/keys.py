"""The scenario keys of field regression."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Discriminator, Field, Tag, model_validator

from nodes.field.kernels import Kernel
from nodes.field.measures import Measure
from nodes.size.counting import Counting
from nodes.size.guess import GuessesSize
from nodes.tracking import TrackKeys
from simulator import BadKey, Column, SeriesFile, expecting

Count = Annotated[int, Field(ge=1, le=10_000)]
Side = tuple[float, float]


def _place_or_law(*places: str) -> Discriminator:
    """A word that is neither gets a message that lists both."""
    words = [*places, *get_args(Measure.model_fields["kind"].annotation)]

    def form(value: Any) -> str | None:
        if not isinstance(value, str):
            return "<law>"
        return "<place>" if value in places else "<law>" if value in words else None

    message = f"must be one of {', '.join(words)}"
    return Discriminator(form, custom_error_type="place_or_law", custom_error_message=message)


class SiteFile(SeriesFile):
    """A table of readings, with any number of rows for each node."""

    x: Column | None = Field(None, description="The site's first coordinate. Default: the node's position.")
    y: Column | None = Field(None, description="Its second, for a field in two dimensions.")
    z: Column | None = Field(None, description="Its third, for a field in three.")


class FieldKeys(TrackKeys, GuessesSize):
    kernel: Kernel = Field("gaussian", validate_default=True, description="The prior's kernel.")
    gamma: float | None = Field(
        None,
        ge=1e-10,
        description="The noise variance over the field's. Default: the nodes choose it for `data`, else 0.3.",
    )
    basis: Annotated[
        Literal["auto"] | Annotated[int, Field(ge=1, le=1000)], expecting("auto, or 1 to 1000")
    ] = Field("auto", description="Number of eigenfunctions, E.")
    method: Literal["auto", "diagonal", "matrix", "gather"] = Field(
        "auto",
        description="Average E numbers, or also their matrix, or flood the readings. Default: `gather` "
        "for `data` of up to 4,000 readings, `matrix` for other sites from a file, else `diagonal`.",
    )
    centre: bool | None = Field(
        None, description="Subtract the readings' mean first. Default: for file sites."
    )
    dimension: Literal[1, 2, 3] | None = Field(
        None, description="Default: that of `domain` or of the sites, else 1."
    )
    domain: Annotated[Side | list[Side], expecting("[low, high], or one such pair for each axis")] | None = (
        Field(
            None, description="`[low, high]` for each axis. Default: the box around given sites, else 0 to 1."
        )
    )
    measure: Annotated[
        Annotated[Literal["auto", "sites"], Tag("<place>")] | Annotated[Measure, Tag("<law>")],
        _place_or_law("auto", "sites"),
    ] = Field(
        "auto",
        description="The law that nodes assume of sites, or `sites` to learn it from those of `data`. "
        "Default: that for `matrix` on `data`, else `uniform`.",
    )
    size_min: float | None = Field(
        None, ge=1, description="Fewest sensors there may be. Default: from the count."
    )
    size_max: float | None = Field(
        None, ge=1, description="Most sensors there may be. Default: from the count."
    )
    confidence: float = Field(0.9, ge=0, lt=1, description="Level of the diagonal method's certificate.")
    refine: int = Field(0, ge=0, le=100, description="Passes that refine the diagonal estimate.")
    tune: bool = Field(
        False, description="Let the diagonal estimate use the gamma with the least certificate."
    )
    virtual_draws: Count = Field(1, description="Virtual scenarios of each node.")
    virtual_pool: Annotated[Literal["auto", "none"] | Count, expecting("auto, none, or 1 to 10000")] = Field(
        "auto", description="Share so many virtual scenarios. `auto`: 200, from 2,000 measurements up."
    )
    grid: int | None = Field(
        None,
        ge=2,
        le=1001,
        description="Points along each axis of `field.csv`. Default: 101, or 21 in three dimensions.",
    )
    data: SiteFile | None = Field(None, description="Real readings, in place of generated ones.")
    sites: Annotated[
        Annotated[Literal["auto", "measure", "network"], Tag("<place>")] | Annotated[Measure, Tag("<law>")],
        _place_or_law("auto", "measure", "network"),
    ] = Field(
        "auto", description="Drawn from `measure` or another law, or the positions (default if from a file)."
    )
    truth: Literal["sines", "prior"] = Field(
        "sines", description="A sum of 100 random sines, or a prior draw."
    )
    noise: float = Field(0.33, ge=0, description="Standard deviation of generated noise.")
    readings: Annotated[Count | tuple[Count, Count], expecting("a count, or [fewest, most]")] = Field(
        1, description="Drawn sites for each sensor, or `[fewest, most]`."
    )
    repeats: Count = Field(1, description="Readings at each site. Their mean is used, with gamma over this.")
    walk: float | None = Field(
        None, gt=0, description="Sensors move between readings, by steps of this size."
    )

    @property
    def reading_range(self) -> tuple[int, int]:
        return (self.readings, self.readings) if isinstance(self.readings, int) else self.readings

    @property
    def law(self) -> Measure:
        """The measure, where it is not learnt from the sites."""
        return self.measure if isinstance(self.measure, Measure) else Measure.model_validate("uniform")

    @property
    def chooses(self) -> bool:
        """Whether the nodes choose the kernel's length or gamma."""
        return self.data is not None and (self.gamma is None or self.kernel.lacks_length)

    @property
    def for_averaging(self) -> list[str]:
        """The keys that were set, of those that mean nothing once every node holds every reading."""
        counting = self.counting != Counting.model_validate(type(self).model_fields["counting"].default)
        return (
            self.changed("basis", "measure", "size_guess", "size_min", "size_max") + ["counting"] * counting
        )

    @property
    def counts(self) -> bool:
        return self.size_guess == "estimate" or self.size_min is None or self.size_max is None

    def changed(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.refuse_with_track(
            "size_guess", "counting", "size_min", "size_max", "confidence", "refine", "tune"
        )
        self.refuse_with_track("virtual_draws", "virtual_pool", "grid")
        if self.track and self.method not in ("auto", "matrix"):
            raise BadKey("method", "only `matrix` can track a field. Set that, or remove the key.")
        ordered = [
            size for size in (self.size_min, self.size_guess, self.size_max) if isinstance(size, float)
        ]
        if ordered != sorted(ordered):
            raise BadKey(
                "size_min" if self.size_min else "size_max", "needs size_min <= size_guess <= size_max"
            )
        if self.reading_range[0] > self.reading_range[1]:
            raise BadKey("readings", "the fewest is above the most. Swap them.")
        if self.walk and self.reading_range[1] == 1:
            raise BadKey("walk", "needs several readings for each sensor. Set readings.")
        if self.tune and self.refine:
            raise BadKey("tune", "cannot be combined with refine. Remove one of them.")
        if self.method == "gather":
            for key in self.for_averaging:
                raise BadKey(key, "has no effect on the gather method. Set `method: matrix`, or remove it.")
        if self.measure == "sites" and not self.data:
            raise BadKey("measure", "`sites` is for the real sites of `data`. Give that, or name a law.")
        if self.data:
            for key in self.changed("sites", "truth", "readings", "repeats", "walk"):
                raise BadKey(key, "is for generated readings, and these come from data. Remove it.")
            named = [axis is not None for axis in (self.data.x, self.data.y, self.data.z)]
            if isinstance(self.data.value, list) or named != sorted(named, reverse=True):
                raise BadKey("data", "name one column as value, x if you name y, and y if you name z")
        return self
