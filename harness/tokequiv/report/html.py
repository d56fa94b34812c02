"""report.html. The markup is in templates/."""

from collections import Counter

from tokequiv.report import facts
from tokequiv.report.alignment import align, pieces_of
from tokequiv.report.matrix import matrix_of
from tokequiv.report.model import Report
from tokequiv.report.page import render_page
from tokequiv.report.reproduction import snippets


def render_html(report: Report) -> str:
    facets = {
        name: Counter(getattr(finding, name) for finding in report.findings)
        for name in ("status", "candidate", "op", "stage")
    }
    return render_page(
        "report.html",
        report=report,
        matrix=matrix_of(report),
        facets={name: counts for name, counts in facets.items() if len(counts) > 1},
        facts=facts,
        align=align,
        pieces_of=pieces_of,
        snippets=snippets,
    )
