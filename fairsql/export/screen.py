"""Lines and tables for a terminal. Everything is passed as plain text, never as markup."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairsql.export.text import plain_text

VERDICT_STYLES = {
    "fail": "bold red",
    "undefined": "magenta",
    "inconclusive": "yellow",
    "pass": "green",
    "reference": "dim",
}
Cell = str | Text
_NARROWEST_TEXT, _GAP = 8, 2


def plain(text: str, style: str = "") -> Text:
    return Text(plain_text(text), style)


def verdict(name: str, shown: str | None = None) -> Text:
    """In capitals if it is a fail, so that it stands out without colour too."""
    return plain(shown or (name.upper() if name == "fail" else name), VERDICT_STYLES[name])


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, 110)
        self._console.begin_capture()

    @property
    def width(self) -> int:
        return self._console.width

    def line(self, text: Cell = "", style: str = "") -> None:
        self._console.print(plain(text, style) if isinstance(text, str) else text)

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def hanging(self, rows: Iterable[Sequence[Cell]], gap: int = 2) -> None:
        """Rows without a header, whose last cell wraps under itself."""
        self._print(Table.grid(padding=(0, gap)), [], rows, ())

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[Cell]], right: Collection[int] = ()
    ) -> None:
        """The columns in `right` hold figures and never wrap. The others wrap to fit."""
        self._print(Table(box=None, pad_edge=False, header_style="underline"), header, rows, right)

    def _print(
        self,
        table: Table,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell]],
        right: Collection[int],
    ) -> None:
        cells = [[plain(c) if isinstance(c, str) else c for c in row] for row in rows]
        least = -_GAP
        for i in range(len(header or (cells[0] if cells else ()))):
            title = plain(header[i] if header else "")
            widest = max(cell.cell_len for cell in (title, *(r[i] for r in cells if r[i:])))
            least += _GAP + (widest if i in right else min(widest, _NARROWEST_TEXT))
            if i in right:
                table.add_column(title, justify="right", no_wrap=True)
            else:
                table.add_column(title, overflow="fold")
        for row in cells:
            table.add_row(*row)
        # Let the table run over the edge, rather than squeeze names to a letter a line.
        table.width = least if least > self.width else None
        self._console.print(table, crop=False)

    def text(self) -> str:
        return "".join(line.rstrip() + "\n" for line in self._console.end_capture().splitlines())
