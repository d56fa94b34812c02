"""Writing a survey's matrix in each format."""

from pathlib import Path

from tokequiv.formats.files import write_text
from tokequiv.report import facts, survey_facts
from tokequiv.report.excerpt import ascii_json
from tokequiv.report.json_report import to_json
from tokequiv.report.page import render_page
from tokequiv.report.survey_markdown import render_survey_markdown
from tokequiv.report.survey_model import Survey


def write_survey(survey: Survey, path: Path) -> None:
    write_text(path / "survey.json", ascii_json(to_json(survey), indent=1) + "\n")
    write_text(path / "survey.md", render_survey_markdown(survey, linked=True))
    write_text(
        path / "survey.html", render_page("survey.html", survey=survey, facts=facts, said=survey_facts)
    )
