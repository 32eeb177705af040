"""The pages that an audit can be written as, and the formats that each has."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from fairsql.errors import SpecError
from fairsql.export import document, report, saving
from fairsql.export.impact_page import impact_page
from fairsql.export.memo import memo
from fairsql.export.settings import settings
from fairsql.export.summary import Summary

LAYOUTS = ("full", "memo", "impact")


@dataclass(frozen=True)
class PageRequest:
    """It refuses what can't be written as soon as it is made, and so before any scan."""

    layout: str
    form: str
    description: str | None

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise SpecError(f'unknown layout "{self.layout}". Give "full", "memo" or "impact".')
        if self.layout != "full":
            return
        if self.form == "markdown":
            raise SpecError(
                "the full report has charts, and so is only written as HTML. For Markdown, give "
                "--layout memo or --layout impact."
            )
        if self.description is not None:
            raise SpecError(
                "the full report takes no description. Give --layout impact or --layout memo."
            )
        report.require_extra()

    @classmethod
    def for_file(
        cls, path: Path | None, layout: str | None, form: str | None, description: str | None
    ) -> PageRequest:
        """Where the format is not given, the file's suffix decides it, and that the layout."""
        is_markdown = path and path.suffix.lower() in saving.MARKDOWN.suffixes
        form = form or ("markdown" if is_markdown else "html")
        return cls(layout or ("memo" if form == "markdown" else "full"), form, description)

    @property
    def kind(self) -> saving.Kind:
        return saving.HTML if self.form == "html" else saving.MARKDOWN

    def text(self, summary: Summary) -> str:
        if self.layout == "full":
            from fairsql.export.report import page

            return page.as_html(summary)
        if self.layout == "memo":
            written = memo(summary, self.description)
        else:
            written = impact_page(summary.run, self.description)
        if self.form == "markdown":
            return document.as_markdown(written)
        from fairsql.export import html

        return html.render("templates/document.html", title=written.title, document=written)

    def save(self, summary: Summary, path: Path) -> None:
        saving.require_room(path, self.kind)
        saving.save({path: self.text(summary)}, self.kind)


def for_notebook(summary: Summary) -> str:
    from fairsql.export import html

    shown = {"standings": summary.standings(), "settings": settings(summary.run)}
    return html.render("templates/notebook.html", summary=summary, **shown)
