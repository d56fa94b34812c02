"""Every fault that lives in a program, by name."""

from bench.mutation import further_quirks, held_out, labelled_quirks, quirks

QUIRKS = {
    plan.name: plan.quirk
    for module in (quirks, labelled_quirks, further_quirks, held_out)
    for plan in module.TABLE.plans
}
