"""Opening a Hugging Face model. Nothing is fetched until the person has agreed."""

import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, QProcess, Qt
from PySide6.QtWidgets import QLabel, QProgressBar, QProgressDialog, QWidget

from engine.inference.model import Model
from engine.loading import load_source
from engine.pretrained.hub import HubSource, NeedsDownload
from engine.runs.launcher import ENGINE
from explorer.state.jobs import Job
from explorer.ui import dialogs

_MEGABYTE = 10**6
CANCELLED = "it was not opened"


def _load_if_here(source: HubSource, device: str | None) -> Model | None:
    try:
        return load_source(source).on(device)
    except NeedsDownload:
        return None


class HubLoader(QObject):
    """One attempt to open a model. It ends in `opened`, or in `failed` with a reason."""

    def __init__(
        self,
        parent: QWidget,
        source: HubSource,
        opened: Callable[[Model], None],
        failed: Callable[[str], None],
        device: str | None = None,
    ) -> None:
        super().__init__(parent)
        self.source = source
        self._window = parent.window()
        self._device = device
        self._opened = opened
        self._failed = failed
        self._loading = Job(self)
        self._progress: QProgressDialog | None = None
        # A process, since it can be ended in the middle of a read that has stalled.
        self._download = QProcess(self)
        self._download.readyReadStandardOutput.connect(self._show_download)
        self._download.finished.connect(self._downloaded)
        self._download.errorOccurred.connect(self._not_started)
        self._size = 0  # in bytes, as the child last told it
        self._then: Callable[[], None] = self._ask_to_download  # once the child has succeeded
        self._load(self._ask_to_look)

    def _show_progress(self, text: str) -> None:
        if self._progress is None:
            self._progress = QProgressDialog("", "Cancel", 0, 0, self._window)
            self._progress.setLabel(QLabel(textFormat=Qt.TextFormat.PlainText))
            self._progress.setWindowTitle("Treelens")
            self._progress.setMinimumWidth(400)
            self._bar = QProgressBar(maximum=0, textVisible=False)
            self._progress.setBar(self._bar)
            self._progress.canceled.connect(self.cancel)
            self._progress.open()
        self._progress.setLabelText(text)

    def _hide_progress(self) -> None:
        if self._progress:
            self._progress.canceled.disconnect(self.cancel)
            self._progress.hide()
            self._progress.deleteLater()
            self._progress = None

    def _load(self, if_absent: Callable[[], None]) -> None:
        def loaded(model: Model | None) -> None:
            self._hide_progress()
            if model is None:
                return if_absent()
            self._end()
            self._opened(model)

        source, device = self.source, self._device
        self._show_progress(f"Opening {source.name}…")
        self._loading.start(lambda: _load_if_here(source, device), loaded, self._fail)

    def _ask_to_look(self) -> None:
        dialogs.ask(
            self._window, self.source.question, {"Ask for its size": self._look}, self.cancel
        )

    def _look(self) -> None:
        self._start("--size")

    def _ask_to_download(self) -> None:
        text = self.source.download_question(self._size)
        dialogs.ask(self._window, text, {"Download": self._start_download}, self.cancel)

    def _start_download(self) -> None:
        self._then = lambda: self._load(lambda: self._fail("its files are not where they were put"))
        self._start("--lines")

    def _start(self, option: str) -> None:
        self._show_progress(f"Asking for {self.source.address}…")
        self._download.start(ENGINE[0], [*ENGINE[1:], "download", option, self.source.address])

    def _show_download(self) -> None:
        while self._download.canReadLine() and self._progress:
            fetched, self._size = map(int, self._download.readLine().toStdString().split())
            if not fetched:
                continue
            done, total = round(fetched / _MEGABYTE), round(self._size / _MEGABYTE)
            self._progress.setLabelText(f"Downloading {self.source.name}: {done:,} of {total:,} MB")
            self._bar.setMaximum(total)  # the dialog's own setValue would run an event loop
            self._bar.setValue(done)

    def _downloaded(self, code: int, status: QProcess.ExitStatus) -> None:
        self._hide_progress()
        if code == 0 and status == QProcess.ExitStatus.NormalExit:
            return self._then()
        said = self._download.readAllStandardError().toStdString().strip().splitlines()
        self._fail(said[-1].removeprefix("treelens: ") if said else "the download was killed")

    def _not_started(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._fail(f"{sys.executable} could not be started")

    def cancel(self) -> None:
        self._fail(CANCELLED)

    def _fail(self, reason: str) -> None:
        self._end()
        self._failed(reason)

    def _end(self) -> None:
        self.stop()
        self.deleteLater()

    def stop(self) -> None:
        """End the attempt without calling `opened` or `failed`, as when the window closes."""
        self._hide_progress()
        self._loading.close()
        self._download.blockSignals(True)
        self._download.kill()
        self._download.waitForFinished(1000)
