"""What the engine assumes of Numba's private parts and of msgspec. An upgrade may break these."""

import inspect
import subprocess
import sys
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.lowering import Lower

from hullwatch._native import packing
from hullwatch._native.compiled import inner, kernel
from hullwatch.events import Forecast, Question
from hullwatch.ingest import columns
from hullwatch.ingest.columns import Glance


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        (Compiler, "compile_extra", 2),
        (JITCodeLibrary, "_optimize_final_module", 1),
        (JITCodeLibrary, "_optimize_functions", 2),
        (JITCodeLibrary, "finalize", 1),
        (JITCodeLibrary, "_get_module_for_linking", 1),
        (Lower, "setup_function", 2),
        (Lower, "storevar", 4),
        (Lower, "loadvar", 2),
        (Lower, "delvar", 2),
        (FunctionCache, "load_overload", 3),
        (FunctionCache, "_load_overload", 3),
        (FunctionCache, "_guard_against_spurious_io_errors", 1),
    ],
)
def test_numba_still_has_each_method_that_we_override_or_call(owner, name, parameters):
    assert len(inspect.signature(getattr(owner, name)).parameters) == parameters


@inner
def first_of(numbers):
    return numbers[0]


def test_a_kernel_counts_no_references_and_its_callees_are_linked_into_it():
    @kernel
    def both(numbers):
        return first_of(numbers) + first_of(numbers[1:])

    both._cache.disable()
    assert both(np.array([1.0, 2.0])) == 3
    assert "NRT_incref" not in both.inspect_llvm(both.signatures[0])
    assert type(first_of.overloads[first_of.signatures[0]].library).__name__ == "_Part"


def test_a_second_process_loads_a_kernel_from_the_cache():
    code = "from hullwatch import pools as p; p.borda_share(1.0, 3); print(p.borda_share.stats)"
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert "cache_misses=Counter()" in runs[1]
    assert "kernels" in runs[1]


@pytest.mark.parametrize(
    ("value", "packed"),
    [
        (0.5, "cb3fe0000000000000"),  # never a shorter float
        (datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), "d6ff00000001"),
        (datetime(1970, 1, 1, 0, 0, 1, 1, tzinfo=UTC), "d7ff00000fa000000001"),
        (datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC), "c70cff00000000ffffffffffffffff"),
        (datetime(2020, 1, 2), "b3" + b"2020-01-02T00:00:00".hex()),  # noqa: DTZ001
        (
            msgspec.json.decode(b'{"quantiles": {"0.5": 1} }', type=Glance),
            "de0001a9" + b'quantiles{"0.5": 1}'.hex(),
        ),
        (Forecast(), "de0000"),
        (
            msgspec.json.decode(b'{"weight":1}', type=Forecast),
            "de0001a6776569676874cb3ff0000000000000",
        ),
    ],
)
def test_msgspec_packs_as_compiled_code_expects(value, packed):
    assert packing.pack(value).hex() == packed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"{}", "Object missing required field `question_id`"),
        (b'{"question_id":[]}', "Expected `int | str`, got `array` - at `$.question_id`"),
        (b'{"title":"%b"}' % (b"x" * 5000), "Expected `str` of length <= 4096 - at `$.title`"),
        (b"{,", "JSON is malformed: object keys must be strings (byte 1)"),
    ],
    ids=["missing", "type", "length", "malformed"],
)
def test_msgspec_words_its_errors_as_refusals_expect(text, message):
    with pytest.raises(msgspec.DecodeError) as raised:
        msgspec.json.decode(text, type=Question)
    assert str(raised.value) == message


def test_fields_that_compiled_code_could_not_tell_apart_are_refused():
    assert len(columns._tags(["probability", "percentiles"])) == 2
    with pytest.raises(AssertionError, match="same length and ends"):
        columns._tags(["probability", "possibility"])


@pytest.mark.parametrize(
    "added",
    [
        {"percentiles": [0.1, 0.9]},
        *(
            {"expires": datetime(year, 1, 1, microsecond=us, tzinfo=UTC)}
            for year, us in [(2030, 0), (2030, 1), (1900, 0)]
        ),
        *({"blob": b"x" * size} for size in (1, 300, 70_000)),
        {"nested": {"a": [None, True, -1.5, 2**63]}},
        {"probability": 1},
        {"probabilities": [1, 0]},
    ],
    ids=lambda added: next(iter(added)),
)
def test_an_unknown_field_or_form_goes_the_slow_way_and_spares_the_next_event(added):
    plain = {"question_id": "q", "forecaster_id": "f", "probability": 0.25}
    table, text, numbers = columns.read(packing.pack([plain | added, plain]), 2)
    assert table[columns.FORM].tolist() == [columns.OTHER, columns.AFFIRMED]
    assert text == b"qfqf"
    assert numbers[table[columns.ESTIMATE, 1]] == 0.25
