import json
import random

import pytest

from deertrail import jsontext


def nested(dice, depth):
    """Exactly that deep, among shallower siblings and text that looks like brackets."""
    if not depth:
        return dice.choice([1, None, "", "[[{", "x" * 30])
    children = [nested(dice, dice.randrange(min(depth, 3))) for _ in range(dice.randrange(3))]
    children.insert(dice.randint(0, len(children)), nested(dice, depth - 1))
    return children if dice.random() < 0.5 else {f"k{at}": child for at, child in enumerate(children)}


@pytest.mark.parametrize("depth", range(1, 13))
def test_the_limit_on_depth_is_exact(depth):
    dice = random.Random(depth)
    values = [json.loads("[" * depth + "]" * depth), *(nested(dice, depth) for _ in range(50))]
    for value in values:
        text = json.dumps(value, separators=(",", ":"))
        assert jsontext.parse(text, depth) == jsontext.parse(text.encode(), depth) == value
        with pytest.raises(ValueError, match="nested more than"):
            jsontext.parse(text, depth - 1)
