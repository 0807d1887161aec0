"""What every notebook does: check its parameters, speak, show tables and figures, save results."""

import ast
import functools
import io
import os
import re
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import threadpoolctl
from IPython import get_ipython
from IPython.display import HTML, DisplayHandle, Image, Markdown, display
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from mmmlab import paths, plot, stan
from mmmlab.errors import NotConverged
from mmmlab.files import output, parameters, transcript, writing
from mmmlab.stan import compiler

INJECTED = "# Parameters\n"  # how the cell that papermill adds begins


def plain(text: object) -> str:
    """A user's text, safe to put inside `say`."""
    # JupyterLab finds maths in the rendered page, unless each $ is in an element of its own.
    escaped = re.sub(r"[\\`*_\[\]<>&|~#\n]", lambda mark: f"&#{ord(mark[0])};", str(text))
    return escaped.replace("$", "<span>&#36;</span>")


def say(markdown: str) -> None:
    """Show prose that holds computed numbers."""
    display(Markdown(markdown))


def tell(*sentences: str) -> None:
    """Show plain sentences, which may hold a user's text, as a paragraph."""
    say(plain(" ".join(sentences)))


def warn(lines: Sequence[str]) -> None:
    """Show plain sentences that the reader must not miss."""
    for line in lines:
        say(f"> **Warning.** {plain(line)}")


def bullets(lines: Sequence[str]) -> None:
    """Show plain sentences, which may hold a user's text, as a list."""
    if lines:
        say("\n".join(f"- {plain(line)}" for line in lines))


def number(value: float) -> str:
    """About three significant digits, never in powers of ten for a large amount."""
    if pd.isna(value):
        return ""
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if abs(value) >= 0.1 else f"{value:.2g}"


def show(table: pd.DataFrame, digits: int | None = None) -> None:
    """Show a whole table, with its text left as text and its numbers to the right."""

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return number(value) if digits is None or np.isnan(value) else f"{value:,.{digits}f}"

    text = table.map(cell)
    if "r_hat" in table:
        text["r_hat"] = table["r_hat"].map("{:.3f}".format, na_action="ignore").fillna("")
    if "ess_bulk" in table:
        text["ess_bulk"] = table["ess_bulk"].map(number)
    labels = table.index.nlevels if any(table.index.names) else 0
    text = text.reset_index(drop=not labels, allow_duplicates=True)
    styler = text.style.hide().format(str, escape="html").format_index(str, 1, escape="html")
    sides = []
    for i, (_, column) in enumerate(text.items()):
        side = "right" if i >= labels and all(re.match(r"[-+\d]|$", x) for x in column) else "left"
        sides.append({"selector": f".col{i}", "props": f"text-align: {side}"})
    # The styles are tied to the table's id, which has to be the same on every run.
    styler.set_table_styles(sides).set_uuid(f"{zlib.crc32(text.to_csv().encode()):08x}")
    styler.cell_ids = False
    wrapper = '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
    display(HTML(wrapper + styler.to_html(table_attributes='class="dataframe"') + "</div>"))


def show_stan(name: str, folded: bool = False) -> None:
    """Print a Stan program from the file that runs. A folded one opens at a click."""
    listing = f"```stan\n{compiler.source(name)}```"
    title = f"<summary>Optional reading: stan/{name}.stan</summary>"
    say(f"<details>{title}\n\n{listing}\n\n</details>" if folded else listing)


def _png(figure: Figure) -> bytes:
    plot.space_dates(figure)
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    plt.close(figure)
    return png.getvalue()


class Stopped(Exception):
    """Ends "Run All" in JupyterLab, with no error shown."""


@dataclass(frozen=True)
class Run:
    """One execution of a notebook. With no `out`, nothing is written."""

    out: Path | None  # where files are written first
    destination: output.Output | None  # takes them from there, unless `mmmlab run` does
    held: bool  # whether files wait for `finish`
    top: DisplayHandle | None  # a place near the top of the notebook, kept for bad news
    by_hand: bool = False  # whether someone is running it cell by cell
    report: Path | None = None  # its source, if it writes its own report
    results: dict[str, Any] = field(default_factory=dict)
    from_the_fit: set[Path] = field(default_factory=set)  # the files written since `conclude`

    @property
    def _has_answer(self) -> bool:
        return self.results.get("converged", True) and "message" not in self.results

    def write(self, name: str, save: Callable[[Path], object]) -> None:
        """Write one of the run's files, by calling `save` with a path for it."""
        if self.out:
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            save(self.out / name)
            if "converged" in self.results:
                self.from_the_fit.add(self.out / name)
            if not self.held and self._has_answer:
                self.finish()

    def finish(self) -> None:
        """Put the run's files in the output folder, in place of an earlier run's."""
        if self.out and self.report and self._has_answer:
            html = transcript.report(self.report, self.report.stem[3:].replace("_", " "))
            writing.write_text(self.out / output.REPORT, html)
            self.from_the_fit.add(self.out / output.REPORT)
        if self.destination:
            bullets(self.destination.publish(self._has_answer)[1])

    def record(self, **results: Any) -> None:
        self.results.update(results)
        self.write(output.RESULTS, lambda path: writing.write_json(path, self.results))

    def save(self, name: str, table: pd.DataFrame) -> None:
        self.write(f"{name}.csv", lambda path: writing.write_csv(path, table))

    def figure(self, figure: Figure, name: str, alt: str) -> None:
        """Show a figure and save it. `alt` describes it to a reader who cannot see it."""
        png = _png(figure)
        display(Image(png, alt=alt))
        self.write(f"figures/{name}.png", lambda path: path.write_bytes(png))

    def sliders(self, draw: Callable[..., Figure], alt: str, **ranges: tuple) -> None:
        """A figure with a slider for each argument, or a still one where nobody can move them."""
        if self.out:
            self.figure(draw(), draw.__name__, alt)
            return
        import ipywidgets

        @functools.wraps(draw)
        def redraw(**values: Any) -> None:
            self.figure(draw(**values), draw.__name__, alt)

        controls = ipywidgets.interactive(redraw, **ranges)
        # A viewer with no kernel falls back on the picture.
        still = {"image/png": _png(draw()), **controls._repr_mimebundle_()}
        display(still, raw=True, metadata={"image/png": {"alt": alt}})

    def require(self, fit: stan.Fit) -> None:
        """Stop, and say so at the top, unless the fit has converged."""
        try:
            fit.require()
        except NotConverged as error:
            if self.top:
                self.top.update(Markdown(f"> **{error} Nothing below is an answer.**"))
            self.record(converged=False)
            self.finish()
            raise

    def conclude(self, fit: stan.Fit, estimates: pd.DataFrame, truth: Any = None) -> pd.DataFrame:
        """Save the notebook's main fit as `estimates.csv`, if it has converged."""
        if "converged" in self.results:
            self._start_again()
        true = estimates.index.map(pd.Series(truth, dtype=float)).to_numpy(float)
        table = estimates.copy()
        table.insert(table.columns.get_loc("ess_bulk") + 1, "truth", true)
        self.record(fit_seconds=fit.seconds, **fit.diagnostics, converged=not fit.problems)
        self.save("unconverged_estimates" if fit.problems else "estimates", table)
        self.require(fit)
        return table

    def _start_again(self) -> None:
        """The fit's cell is run again, so what followed from the last fit no longer holds."""
        self.results.clear()
        if self.top:
            self.top.update(HTML(""))
        while self.from_the_fit:
            self.from_the_fit.pop().unlink()

    def stop(self, message: str) -> NoReturn:
        """End the notebook early, and not as a failure."""
        self.record(message=message)
        self.finish()
        if self.by_hand and (shell := get_ipython()):
            shell.set_custom_exc((Stopped,), lambda *_, **__: None)
            raise Stopped(message)
        warnings.filterwarnings("ignore", "To exit: use")
        raise SystemExit(0)


def diagnose(fit: stan.Fit) -> None:
    found = fit.diagnostics
    deep = found["max_depth_hits"]
    say(
        f"{'**Not converged**' if fit.problems else 'Converged'}: the largest R-hat is "
        f"{found['max_r_hat']:.3f}, the smallest effective sample size is "
        f"{found['min_ess_bulk']:,.0f} in the bulk and {found['min_ess_tail']:,.0f} in the tails, "
        f"and {found['divergences']} of {fit.diverging.size:,} transitions diverged."
        + (f" {deep:,} were cut short at the largest number of steps." if deep else "")
    )


def _given(namespace: dict[str, Any]) -> dict[str, Any]:
    """The notebook's parameters, checked against the types that it declares."""
    cells = namespace.get("In", [])
    if "__file__" in namespace:  # it runs as a script
        cells = [Path(namespace["__file__"]).read_text(encoding="utf-8")]
    hints = parameters.annotations(cells, namespace)
    names = list(hints)
    for cell in cells:
        if cell.startswith(INJECTED):  # it may hold a misspelt name
            lines = [x for x in parameters.statements(cell) if isinstance(x, ast.Assign)]
            names += [ast.unparse(line.targets[0]) for line in lines]
    return parameters.check({name: namespace[name] for name in names}, hints)


def start(
    namespace: dict[str, Any], name: str | None = None, report: bool = False, out: str | None = None
) -> Run:
    """Begin a run. Values that papermill passed as text take their declared types in place.

    A notebook that gives its `name` ends with `run.finish()`, and its files reach `out` only then.
    Without one, each file goes there as it is written. With `report`, they include its page.
    `out` is the folder for someone who runs it by hand, and has named none.
    """
    namespace.update(_given(namespace))
    plot.use_style()
    threadpoolctl.threadpool_limits(1)  # the same sums in the same order on any number of cores
    if os.environ.get("MMMLAB_OUT"):
        return Run(Path(os.environ["MMMLAB_OUT"]), None, name is not None, _place())
    is_milled = any(cell.startswith(INJECTED) for cell in namespace.get("In", []))
    by_hand = "In" in namespace and not is_milled
    folder = namespace.get("out") or (out if by_hand else None)
    if not folder:
        return Run(None, None, name is not None, _place(), by_hand)
    destination = output.Output(Path(folder), name or "a notebook of your own")
    source = next(paths.NOTEBOOKS.glob(f"*_{name}.py")) if report and transcript.begin() else None
    return Run(destination.staging, destination, name is not None, _place(), by_hand, source)


def _place() -> DisplayHandle | None:
    return display(HTML(""), display_id=True)
