"""Rules made in Python, where nothing has checked their types, say what is wrong with them."""

from datetime import timedelta

import pytest

from hullwatch import Rules


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weights": {"groups": {"bots": 0}}}, "weights must be a hullwatch.Weights"),
        ({"late_after": timedelta(hours=1)}, "late_after must be seconds, or text"),
        ({"pools": [max]}, "pools must each be median, trimmed, geometric or"),
        ({"pools": "median"}, "pools must be a list of different names"),
        ({"publish_groups": ["bots", "bots"]}, "publish_groups must be a list of different"),
        ({"publish_groups": list(map(str, range(32)))}, "so that an aggregate fits"),
    ],
)
def test_a_wrong_rule_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        Rules(**given)
