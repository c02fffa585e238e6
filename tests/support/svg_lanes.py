"""Parses ks-plot's SVG on standard input, and prints its texts, lanes and arrows as JSON.

{"texts": [...], "lanes": [{"name", "boxes": [{"class", "x", "width", "tooltip"}]}],
 "arrows": [{"x", "from", "to"}]}
"""

import json
import re
import sys
from xml.etree import ElementTree

SVG_NS = "{http://www.w3.org/2000/svg}"
ALLOWED_TAGS = {"svg", "title", "style", "pattern", "g", "text", "rect", "path"}


def describe_box(rect: ElementTree.Element) -> dict[str, str | float | None]:
    return {
        "class": rect.get("class"),
        "x": float(rect.attrib["x"]),
        "width": float(rect.attrib["width"]),
        "tooltip": rect.findtext(f"{SVG_NS}title"),
    }


def find_lane_name(root: ElementTree.Element, y: int) -> str | None:
    for group in root.iter(f"{SVG_NS}g"):
        for rect in group.iterfind(f"{SVG_NS}rect[@class='lane']"):
            if 0 <= y - int(rect.attrib["y"]) <= int(rect.attrib["height"]):
                return group.findtext(f"{SVG_NS}text")
    return None


def describe_arrow(root: ElementTree.Element, path: str) -> dict[str, str | float | None]:
    match = re.match(r"M(\S+) (\d+)V(\d+)h-3l3 (-?\d+)", path)
    assert match, f"unexpected arrow {path}"
    return {
        "x": float(match[1]),
        "from": find_lane_name(root, int(match[2])),
        "to": find_lane_name(root, int(match[3]) + int(match[4])),
    }


def main() -> None:
    root = ElementTree.parse(sys.stdin.buffer).getroot()
    for element in root.iter():
        assert element.tag.removeprefix(SVG_NS) in ALLOWED_TAGS, f"unexpected element {element.tag}"
        assert not any("href" in name for name in element.attrib), "not self-contained"
    lanes = [
        {"name": name, "boxes": [describe_box(rect) for rect in group.iter(f"{SVG_NS}rect")]}
        for group in root.iter(f"{SVG_NS}g")
        if (name := group.findtext(f"{SVG_NS}text"))
    ]
    arrows = [describe_arrow(root, path.attrib["d"]) for path in root.iterfind(f"{SVG_NS}path[@class='arrow']")]
    texts = [text.text for text in root.iter(f"{SVG_NS}text")]
    json.dump({"texts": texts, "lanes": lanes, "arrows": arrows}, sys.stdout)


if __name__ == "__main__":
    main()
