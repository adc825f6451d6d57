"""Scenarios: a program, the machine it runs on, how to record it, and what to expect."""

from ringprint.scenario.load import bundled_names, find_scenarios, load_scenario, resolve
from ringprint.scenario.model import Case, Expect, Scenario
from ringprint.scenario.perturbation import parse_perturbation

__all__ = [
    "Case",
    "Expect",
    "Scenario",
    "bundled_names",
    "find_scenarios",
    "load_scenario",
    "parse_perturbation",
    "resolve",
]
