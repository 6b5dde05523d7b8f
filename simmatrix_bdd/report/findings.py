"""What a folder of results comes to."""

from collections import Counter

from .results import Folder


class Findings:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, folder.manifest()
        self.counts: Counter[str] = Counter(result["outcome"] for result in folder.results())

    @property
    def on_the_whole(self) -> list[tuple[str, str]]:
        problems = list(self.manifest.problems)
        if not self.manifest.finished:
            problems.append("The run did not finish. The same command with --resume continues it.")
        elif self.counts.total() == self.counts["skipped"]:
            problems.append("No scenario ran, so nothing was checked. Is a tag mistyped?")
        return [*(("failed", text) for text in self.manifest.complaints), *(("error", text) for text in problems)]

    @property
    def exit_code(self) -> int:
        outcomes = {*self.counts, *(outcome for outcome, _ in self.on_the_whole)}
        return 1 if "failed" in outcomes else 2 if "error" in outcomes else 0

    def worth_repeating(self) -> list[int]:
        return []

    def read_repeats(self) -> None:
        pass
