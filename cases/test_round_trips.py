"""Text comes back from its ids, within one engine and across two, or loses the same on both."""

from tokequiv.audit.round_trips import round_trips_alike
from tokequiv.inputs.corpora import shipped


def test_round_trips(check):
    round_trips_alike(check, [entry.text for entry in shipped("hazards") + shipped("prose")[::4]])
