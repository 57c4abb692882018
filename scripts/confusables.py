#!/usr/bin/env python3
"""Renders training pages on which only the glyph tells 0 from O, and 1 from l and I.

Give it fonts that draw those characters differently. The labels have a box for each character.
"""

import argparse
import json
import random
import string
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

PAGE_SIDE = 640
SUBSTITUTES = {"O": "0", "I": "1", "l": "1", "S": "5", "B": "8", "E": "3", "Z": "2", "A": "4"}
CODE_ALPHABETS = (
    "0O" * 7 + "1I" * 2 + string.digits + string.ascii_uppercase,
    "0O" * 5 + "1lI" * 3 + string.digits + string.ascii_letters,
    "0O" * 2 + string.digits,
    "1" + string.digits + "abcdef",
)


def sample_word(words: list[str]) -> str:
    """A code, or a word in which about half of the letters O are zeros."""
    if random.random() < 0.45:
        return "".join(random.choices(random.choice(CODE_ALPHABETS), k=random.randint(2, 12)))
    word = random.choice(words)
    word = word.upper() if random.random() < 0.85 else word
    return "".join(
        SUBSTITUTES[letter] if letter in SUBSTITUTES and random.random() < (0.5 if letter == "O" else 0.08) else letter
        for letter in word
    )


def draw_word(
    draw: ImageDraw.ImageDraw, x: float, y: int, word: str, font: ImageFont.FreeTypeFont
) -> dict[str, object]:
    chars = []
    cap_top = y + font.getbbox("H", anchor="ls")[1]
    for character in word:
        draw.text((x, y), character, "black", font, anchor="ls")
        left, top, right, bottom = draw.textbbox((x, y), character, font, anchor="ls")
        top, bottom = min(top, cap_top), max(bottom, y)
        chars.append({"text": character, "quad": [[left, top], [right, top], [right, bottom], [left, bottom]]})
        x += font.getlength(character)
    return {"text": word, "chars": chars}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("words", type=Path, help="a word list")
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=150)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    words = [word for word in args.words.read_text().split() if "o" in word and len(word) < 10 and word.isascii()]
    with (args.out / "labels.jsonl").open("w") as file:
        for index in range(args.count):
            font = ImageFont.truetype(random.choice(args.fonts), random.randint(14, 36))
            image = Image.new("L", (PAGE_SIDE, PAGE_SIDE), "white")
            draw = ImageDraw.Draw(image)
            line_height = round(font.size * random.uniform(1.2, 1.7))
            instances = []
            for y in range(line_height, min(PAGE_SIDE - 10, 17 * line_height), line_height):
                x = random.uniform(4, 30)
                while x + font.getlength(word := sample_word(words)) < min(PAGE_SIDE - 4, 24 * font.size):
                    instances.append(draw_word(draw, x, y, word, font))
                    x += sum(map(font.getlength, word + " "))
            image.save(args.out / f"{index}.png")
            print(json.dumps({"image": f"{index}.png", "instances": instances}), file=file)


if __name__ == "__main__":
    main()
