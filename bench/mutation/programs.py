"""Every fault that lives in a program, by name."""

from bench.mutation import labelled_quirks, quirks

QUIRKS = {plan.name: plan.quirk for module in (quirks, labelled_quirks) for plan in module.TABLE.plans}
