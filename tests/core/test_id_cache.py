import random

from hullwatch._native.spans import Spans
from hullwatch.engine.state.id_cache import IdCache


def test_the_cache_answers_as_its_dict_does_while_ids_come_and_go():
    rng, numbers = random.Random(0), {}
    cache = IdCache(numbers)
    sizes = 0, 1, 3, 4, 5, 31, 256, 70_000
    ids = [
        letter * size + end for letter in "aé\0" for size in sizes for end in ("", "\0", *"0123456")
    ]
    for step in range(400):
        if rng.random() < 0.1:
            gone = [name for name in numbers if rng.random() < 0.05]
            cache.forget(gone)
            for name in gone:
                del numbers[name]
        numbers.setdefault(rng.choice(ids), step)
        asked = rng.choices([*ids, f"junk{step}"], k=rng.choice([0, 1, 40]))
        found, strangers = cache.look_up(Spans.of([name.encode() for name in asked]))
        assert found.tolist() == [numbers.get(name, -1) for name in asked]
        assert strangers == {name: asked.index(name) for name in asked if name not in numbers}
