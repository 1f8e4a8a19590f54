"""The paper's model crowds: their forecasts, their best forecast, and event logs of them."""

from hullwatch.crowds.models import (
    Crowd,
    generated_best,
    generated_crowd,
    interpreted_crowd,
    interpreted_forecast,
    mixed_crowd,
)
from hullwatch.crowds.numeric import NumericCrowd, numeric_crowd, numeric_lines
from hullwatch.crowds.scripts import event_lines

__all__ = [
    "Crowd",
    "NumericCrowd",
    "event_lines",
    "generated_best",
    "generated_crowd",
    "interpreted_crowd",
    "interpreted_forecast",
    "mixed_crowd",
    "numeric_crowd",
    "numeric_lines",
]
