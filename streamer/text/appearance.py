"""Whether a person can see text that has a given style."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import tinycss2
from tinycss2.color4 import parse_color

_DEFAULT_FONT_PIXELS = 16
_SMALLEST_FONT_PIXELS = 3
_PAGE_PIXELS = 600
_LEAST_OPACITY = 0.05
_LEAST_CONTRAST = 0.093  # the differences in red, green and blue, summed
_PIXELS_PER_UNIT = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16}


class Colour(NamedTuple):
    rgb: tuple[float, ...]  # each from 0 to 1
    alpha: float = 1


class Appearance(NamedTuple):
    """The style that an element's children inherit. A colour of None is not known."""

    colour: Colour | None = Colour((0, 0, 0))
    background: Colour | None = Colour((1, 1, 1))
    font_pixels: float = _DEFAULT_FONT_PIXELS
    invisible: bool = False
    removed_by: str = ""  # a way of hiding that no child can undo
    hidden_by: str = ""  # how its text is hidden, or empty if it can be seen

    def with_style(self, style: Mapping[str, str]) -> "Appearance":
        """The appearance of a child that has these CSS properties."""
        colour, background = self.colour, self.background
        font_pixels, invisible = self.font_pixels, self.invisible
        if style.get("color", "inherit") != "inherit":
            colour = _colour(style["color"])
        if style.get("background", "none") != "none":
            paint = _colour(style["background"])
            background = background if _is_transparent(paint) else paint
        if style.get("background-image", "none") != "none":
            background = None
        if "font-size" in style:
            size = _pixels(style["font-size"], font_pixels)
            font_pixels = _DEFAULT_FONT_PIXELS if size is None or size < 0 else size
        if "visibility" in style:
            invisible = style["visibility"] in ("hidden", "collapse")
        removed_by = self.removed_by or _removal(style)
        child = Appearance(colour, background, font_pixels, invisible, removed_by)
        return child._replace(hidden_by=removed_by or child._hiding())

    def _hiding(self) -> str:
        if self.invisible:
            return "visibility"
        if self.font_pixels < _SMALLEST_FONT_PIXELS:
            return "size"
        is_unseen = _is_transparent(self.colour) or _blends(self.colour, self.background)
        return "colour" if is_unseen else ""


def _removal(style: Mapping[str, str]) -> str:
    def is_below(name: str, bound: float, whole: float = _PAGE_PIXELS) -> bool:
        size = _pixels(style[name], whole) if name in style else None
        return size is not None and size < bound

    if style.get("display") == "none":
        return "display"
    if is_below("opacity", _LEAST_OPACITY, whole=1):
        return "opacity"
    sides = ("height", "max-height", "width", "max-width")
    if style.get("overflow") == "hidden" and any(is_below(side, 2) for side in sides):
        return "size"
    offsets = ("left", "top") if style.get("position") in ("absolute", "fixed", "relative") else ()
    if any(is_below(offset, -999) for offset in (*offsets, "text-indent")):
        return "position"
    return ""


@lru_cache(maxsize=1024)
def _pixels(length: str, whole: float) -> float | None:
    """`whole` is the size that 100% stands for."""
    token = tinycss2.parse_one_component_value(length)
    if token.type == "dimension":
        scale = whole if token.lower_unit == "em" else _PIXELS_PER_UNIT.get(token.lower_unit)
    else:
        scale = {"number": 1, "percentage": whole / 100}.get(token.type)
    if scale is None:
        return whole if length == "inherit" else None
    return float(token.value * scale)


@lru_cache(maxsize=1024)
def _colour(text: str) -> Colour | None:
    # Mail clients accept six hex digits without the #.
    try:
        colour = parse_color(f"#{text}" if re.fullmatch("[0-9a-f]{6}", text) else text)
        if colour in (None, "currentcolor"):
            return None
        return Colour(colour.to("srgb").coordinates, colour.alpha)
    except (ValueError, NotImplementedError):  # an empty color(), or a space such as lab()
        return None


def _is_transparent(colour: Colour | None) -> bool:
    return colour is not None and colour.alpha < _LEAST_OPACITY


def _blends(colour: Colour | None, background: Colour | None) -> bool:
    if colour is None or background is None or background.alpha < 1:
        return False
    contrast = sum(abs(a - b) for a, b in zip(colour.rgb, background.rgb, strict=True))
    return contrast < _LEAST_CONTRAST
