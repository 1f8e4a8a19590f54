import re
from pathlib import Path

import pytest

from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import UsageError

SECRET = "hunter2"


@pytest.fixture
def toml(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return tmp_path / "settings.toml"

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(toml, monkeypatch):
    file = toml('min_crowd = 2\nmargin = 0.2\nnamespace = "file"')
    monkeypatch.setenv("HULLWATCH_MIN_CROWD", "3")
    monkeypatch.setenv("HULLWATCH_MARGIN", "0.3")
    monkeypatch.setenv("HULLWATCH_NAMESPACE", "")
    chosen = settings.load(file, margin=0.0, min_crowd=None)
    assert (chosen.margin, chosen.min_crowd, chosen.namespace) == (0.0, 3, "file")
    assert chosen.kafka == "localhost:9092"


def test_a_variable_can_name_the_file_as_windows_saves_it(toml, monkeypatch):
    file = toml('[weights.forecasters]\r\n"Zoë" = 0.5\r\n', "utf-8-sig")
    monkeypatch.setenv("HULLWATCH_CONFIG", str(file))
    assert settings.load().weights.forecasters == {"Zoë": 0.5}


def test_alert_kinds_are_a_list_in_the_file_and_separated_by_commas_in_a_variable(
    toml, monkeypatch
):
    assert settings.load(toml('alert_kinds = ["move"]')).alert_kinds == ("move",)
    monkeypatch.setenv("HULLWATCH_ALERT_KINDS", "escape,shift")
    assert settings.load().alert_kinds == ("escape", "shift")


def test_the_rules_for_platforms_are_variables_as_well_as_keys(toml, monkeypatch):
    file = toml(
        'publish_groups = ["people", "bots"]\npools = ["median", "my.pools:odds"]\n'
        'publish_scores = true\nstrict = true\nlate_after = "2h"\nnotify_tags = ["uk", "eu"]'
    )
    from_file = settings.load(file)
    variables = {"PUBLISH_GROUPS": "people, bots", "POOLS": "median,my.pools:odds", "STRICT": "1"}
    variables |= {"PUBLISH_SCORES": "true", "LATE_AFTER": "2h", "NOTIFY_TAGS": "uk,eu"}
    for name, value in variables.items():
        monkeypatch.setenv(f"HULLWATCH_{name}", value)
    assert settings.load() == from_file != settings.Settings()
    assert not settings.load(strict=False).strict


def test_a_duration_is_seconds_or_has_a_unit_in_a_variable_as_in_the_file(toml, monkeypatch):
    assert settings.load().retention_ms("events") is None
    monkeypatch.setenv("HULLWATCH_EXPIRE_AFTER", "2h")
    monkeypatch.setenv("HULLWATCH_KEEP_ALERTS", "90")
    chosen = settings.load(toml('close_after = 2\nkeep_events = "30d"'))
    assert chosen.durations() == {"expire_after": 7_200_000_000, "close_after": 2_000_000}
    assert (chosen.retention_ms("events"), chosen.retention_ms("alerts")) == (2_592_000_000, 90_000)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_crowd", "0"),
        ("min_crowd", "five"),
        ("margin", "nan"),
        ("margin", "0,05"),
        ("partitions", "0"),
        ("expire_after", "2 hours"),
        ("close_after", "0"),
        ("close_at_crowd", "0"),
        ("retire_after", "-1d"),
        ("move", "20"),
        ("alert_kinds", "escape shift"),
        ("notify_kinds", "escape,"),
        ("notify_tags", "uk,"),
        ("pools", "mean"),
        ("publish_groups", "bots,bots"),
        ("late_after", "soon"),
        ("keep_events", "-1"),
        ("keep_alerts", "nan"),
        ("namespace", "a b"),
        ("kafka", "localhost"),
        ("kafka_tls", "perhaps"),
        ("kafka_ca_file", "ca.pem"),
        ("kafka_password", SECRET),
        ("kafka", f"user:{SECRET}@localhost:9092"),
        ("http", "localhost:70000"),
        ("log_level", "loud"),
        ("notify_http", "6067"),
        ("redis_mode", "replicated"),
        ("redis_mode", "sentinel"),
        ("redis_nodes", "localhost:26379"),
        ("redis_nodes", f":{SECRET}@localhost:26379"),
        ("redis", f"http://:{SECRET}@localhost"),
        ("redis", f"redis://:{SECRET}/x@localhost/0"),
        ("redis", f"redis://:12#{SECRET}@localhost/0"),
    ],
)
def test_an_invalid_setting_is_named_and_no_secret_is_echoed(name, value, monkeypatch):
    monkeypatch.setenv(f"HULLWATCH_{name.upper()}", value)
    with pytest.raises(UsageError, match=name) as error:
        settings.load()
    assert SECRET not in str(error.value)


@pytest.mark.parametrize(
    ("mode", "url", "cause"),
    [
        ("sentinel", "redis://localhost:6379/0", "name for the primary as the host"),
        ("cluster", "redis://localhost/10", "only database 0"),
        ("cluster", "unix:///run/redis.sock", "URL with a host"),
    ],
)
def test_a_url_that_does_not_suit_the_redis_mode_is_explained(mode, url, cause):
    with pytest.raises(UsageError, match=cause):
        settings.load(redis=url, redis_mode=mode, redis_nodes="localhost:26379")


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("min_crowds = 3", "utf-8", "unknown key 'min_crowds'; did you mean min_crowd?"),
        ("[weights]\nrecent = true", "utf-8", "`recent`"),
        ("min_crowd = 3", "utf-16", "save it as UTF-8"),
        (f"\nkafka_password = {SECRET}", "utf-8", "at line 2"),
        (f'kafka_password = ["{SECRET}"]', "utf-8", "kafka_password"),
    ],
)
def test_a_fault_in_the_file_is_named(toml, text, encoding, cause):
    with pytest.raises(UsageError, match=re.escape(cause)) as error:
        settings.load(toml(text, encoding))
    assert SECRET not in str(error.value)


@pytest.mark.parametrize("name", ["PORT", "WEIGHTS", "RECEIVERS"])
def test_an_unknown_variable_only_warns(name, monkeypatch, caplog):
    monkeypatch.setenv(f"HULLWATCH_{name}", SECRET)
    assert settings.load() == settings.Settings()
    assert caplog.messages == [f"ignoring the unknown variable HULLWATCH_{name}"]


def test_only_a_command_that_aggregates_needs_the_users_own_pool(monkeypatch):
    monkeypatch.setenv("HULLWATCH_POOLS", "median,nowhere:pool")
    assert settings.load().pools == ("median", "nowhere:pool")
    with pytest.raises(UsageError, match="nowhere"):
        settings.load_for_engine()


def test_settings_print_no_secret():
    chosen = settings.load(redis=f"redis://:{SECRET}@cache:6379/0", redis_password=SECRET)
    assert SECRET not in f"{chosen} {chosen!r}"
    assert chosen.redis_address == "cache:6379"


def test_every_setting_is_in_the_docs():
    docs = "".join(p.read_text("utf-8") for p in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [name for name in settings.Settings.__struct_fields__ if name not in docs.lower()] == []
