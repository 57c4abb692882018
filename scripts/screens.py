#!/usr/bin/env python3
"""Renders labelled screenshots, web graphics, receipts and product labels with Chromium, to test on.

    screens.py OUT TEXT_FILE HTML_DIRECTORY... [--count N] [--seed N]

Screenshots are of the pages in the directories. The others are set from the words of the text file.
It needs Chromium, Pillow and playwright. Nothing here shares code with seqdet's generator.
"""

import argparse
import html
import io
import json
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image, ImageChops, ImageFilter
from playwright.sync_api import Page, sync_playwright

FACES = ["Cantarell", "Charis SIL", "Vollkorn", "Liberation Sans", "Liberation Serif", "DejaVu Sans"]
MONOSPACED = ["Liberation Mono", "DejaVu Sans Mono", "FreeMono"]
# Runs of characters that touch are one word, across elements too. What is cut off or covered is illegible.
WORDS = """() => {
  const words = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; node = walker.nextNode();) {
    const parent = node.parentElement, upper = getComputedStyle(parent).textTransform == 'uppercase';
    if (!parent.checkVisibility({visibilityProperty: true, opacityProperty: true})) continue;
    if (parent.getBoundingClientRect().top > innerHeight) continue;
    for (const match of node.data.matchAll(/\\S+/g)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      const parts = range.getClientRects(), last = words.at(-1);
      for (const {left, top, right, bottom} of parts) {
        const front = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        if (right - left < 2 || left > innerWidth || top > innerHeight || right < 0 || bottom < 0) continue;
        const whole = parts.length == 1 && front == parent && left >= 0 && right < innerWidth && bottom < innerHeight;
        const text = whole ? (upper ? match[0].toUpperCase() : match[0]) : '###';
        if (last && Math.abs(last.rect[2] - left) < 0.5 && Math.abs(last.rect[3] - bottom) < 4) {
          last.text = whole && last.text != '###' ? last.text + text : '###';
          last.rect[2] = right;
        } else words.push({text, rect: [left, top, right, bottom]});
      }
    }
  }
  return words;
}"""
STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
Scene = tuple[Image.Image, list[dict[str, Any]]]


def capture(page: Page) -> Scene:
    words = [word | {"text": word["text"].translate(STRAIGHT)} for word in page.evaluate(WORDS)]
    for word in words:
        # Icons, arrows and rows of dashes are no words.
        if not any(each.isalnum() for each in word["text"]) or max(word["text"]) > "€":
            word["text"] = "###"
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB"), words


def render(page: Page, width: int, height: int, style: str, rows: list[str]) -> Scene:
    page.set_viewport_size({"width": width, "height": height})
    page.goto("about:blank")
    page.set_content(f'<body style="margin:0;height:100vh;overflow:hidden;{style}">{"".join(rows)}')
    return capture(page)


def compressed(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def photographed(scene: Scene) -> Scene:
    """Blurred, grainy and compressed."""
    image = scene[0].filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1.0)))
    grain = Image.effect_noise(image.size, random.uniform(3, 10)).convert("RGB")
    return compressed(ImageChops.add(image, grain, offset=-128), random.randint(50, 85)), scene[1]


class Designer:
    """Sets each kind of image."""

    def __init__(self, page: Page, words: list[str], sites: list[Path]) -> None:
        self.page, self.words = page, words
        self.sites = [sorted(site.rglob("*.html")) for site in sites]

    def phrase(self, most: int) -> str:
        start = random.randrange(len(self.words) - most)
        text = " ".join(self.words[start : start + random.randint(1, most)])
        return html.escape(random.choice([text.upper(), text.title(), text]))

    def screenshot(self) -> Scene:
        width, height = random.choice([(1280, 720), (1024, 640), (800, 600), (420, 800)])
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme="dark" if random.random() < 0.3 else "light")
        self.page.goto(random.choice(random.choice(self.sites)).resolve().as_uri())
        return capture(self.page)

    def graphic(self) -> Scene:
        width, height = random.choice([(300, 250), (468, 60), (728, 90), (160, 300), (234, 60), (180, 150), (120, 40)])
        paper, ink = random.sample([random.randint(8, 38), random.randint(78, 98)], 2)

        def colour(lightness: int) -> str:
            return f"hsl({random.randrange(360)} {random.randrange(90)}% {lightness}%)"

        def row(size: float) -> str:
            font = f"{random.choice(['', '', 'bold', 'bold', 'italic'])} {size:.0f}px/1.15 '{random.choice(FACES)}'"
            shadow = random.choice(["none", "none", f"1px 1px 2px {colour(paper)}"])
            return f'<div style="font:{font};color:{colour(ink)};text-shadow:{shadow}">{self.phrase(4)}</div>'

        sizes = [random.uniform(13, min(height / 2.5, 36))] + [random.uniform(9, 16) for _ in range(height // 40)]
        style = f"background:linear-gradient({colour(paper)},{colour(paper)});display:grid;place-content:center"
        image, words = render(self.page, width, height, style, list(map(row, sizes)))
        return random.choice([image, image.quantize(32), compressed(image, 70)]), words

    def receipt(self) -> Scene:
        def row(left: str) -> str:
            price = f"{random.choice(['', '', '$', '£'])}{random.lognormvariate(1.5, 1):.2f}"
            return f'<div>{left} <span style="float:right">{price}</span></div>'

        rows = [f"<center><b>{self.phrase(3)}</b><br>Tel {random.randrange(10**7):07}<br>"]
        rows += [f"{random.randint(1, 28):02}/{random.randint(1, 12):02}/2024 {random.randint(8, 20)}:15</center><hr>"]
        rows += [row(f"{random.randint(1, 4)} {self.phrase(2)}") for _ in range(random.randint(6, 14))]
        rows += ["<hr>", row("SUBTOTAL"), row("VAT 20%"), row("<b>TOTAL</b>"), f"<center>{self.phrase(5)}</center>"]
        size, turn = random.randint(15, 26), random.uniform(-2.5, 2.5)
        style = f"font:{size}px/1.2 '{random.choice(MONOSPACED)}';padding:2em;background:#e8e4da;color:#444"
        return photographed(render(self.page, 26 * size, 30 * size, f"{style};rotate:{turn}deg", rows))

    def label(self) -> Scene:
        def row() -> str:
            amount = f"{random.uniform(0, 99):.1f}{random.choice(['g', ' g', ' mg', '%', ' kcal'])}"
            return f'<div style="border-top:1px solid">{self.phrase(2)} <b style="float:right">{amount}</b></div>'

        rows = [f'<b style="font-size:2em">{self.phrase(2)}</b>', *(row() for _ in range(6))]
        rows += [f"<small>{self.phrase(20)}</small><br>LOT {random.randrange(16**6):06X}"]
        size, paper = random.randint(14, 24), f"hsl({random.randrange(360)} 50% 88%)"
        pose = f"perspective(900px) rotateY({random.uniform(-25, 25)}deg) rotate({random.uniform(-6, 6)}deg)"
        style = f"font:{size}px '{random.choice(FACES)}';padding:3em;background:{paper};transform:{pose}"
        return photographed(render(self.page, 26 * size, 22 * size, style, rows))


def save(directory: Path, count: int, make: Callable[[], Scene]) -> None:
    (directory / "images").mkdir(parents=True)
    with (directory / "labels.jsonl").open("w") as file:
        for index in range(count):
            image, words = make()
            image.save(directory / f"images/{index:02}.png")
            print(json.dumps({"image": f"images/{index:02}.png", "instances": words}), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=16, help="of each kind, and four times as many graphics")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random.seed(args.seed)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        designer = Designer(page, [word for word in args.text.read_text().split() if len(word) < 13], args.sites)
        save(args.out / "screenshots", args.count, designer.screenshot)
        save(args.out / "graphics", 4 * args.count, designer.graphic)
        save(args.out / "receipts", args.count, designer.receipt)
        save(args.out / "labels", args.count, designer.label)


if __name__ == "__main__":
    main()
