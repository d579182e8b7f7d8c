"""An SVG whose words stay text, with their TrueType font inside it."""

import base64
import io
import string
from functools import lru_cache

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

_USUAL = frozenset(string.printable + "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}")  # so that plots share a subset


def svg_of(figure: Figure) -> str:
    figure.savefig(drawn := io.StringIO(), format="svg", metadata={"Date": None})
    svg, font = drawn.getvalue(), findfont(FontProperties())
    letters = frozenset(svg) | _USUAL
    return svg.replace("</style>", _font_face(str(font), letters) + "</style>", 1)


@lru_cache(8)
def _font_face(file: str, letters: frozenset[str]) -> str:
    options = subset.Options(
        font_number=0, hinting=False, layout_features=["kern"], drop_tables=["FFTM", "MATH"]
    )
    font, subsetter = subset.load_font(file, options), subset.Subsetter(options)
    subsetter.populate(unicodes=map(ord, letters))
    subsetter.subset(font)
    subset.save_font(font, packed := io.BytesIO(), options)
    source = f"data:font/ttf;base64,{base64.b64encode(packed.getvalue()).decode()}"
    return f"@font-face{{font-family: '{get_font(file).family_name}'; src: url({source})}}"
