"""Summarises a folder of results. It is read as a stream, and only a few bits of each result are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .causes.facts import Facts, keys_of, size_of
from .causes.wording import Cause, Check, causes_of
from .claims import blame, claim_causes
from .results import REPEATS, VERSION, Folder, Result, went_wrong
from .since import Changes
from .unchecked import Unchecked
from .values import ClaimRecord

_MOST_REPEATED, _MOST_SHOWN = 12, 40


class Findings:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, folder.manifest()
        self.facts = Facts(sum(1 for _ in folder.lines()))
        self.scenarios: Counter[str] = Counter()
        self.validators: Counter[tuple[str, str]] = Counter()
        fleet = self.manifest.fleet
        gaps = self.manifest.explored.gaps() if self.manifest.explored else fleet.get("gaps", ())
        self.unchecked = Unchecked(gaps, fleet.get("sometimes", ()), is_whole=self.manifest.is_whole)
        self.changes = Changes(self.manifest.since) if self.manifest.since else None
        self._executed = 0
        self._wrong: dict[int, tuple[int, int]] = {}
        """The size and the position of each scenario in which something went wrong, by index."""
        self._with_evidence: set[int] = set()
        self._failed_claims: dict[int, ClaimRecord] = {}
        self._broken_promises: dict[int, str] = {}
        self._found: dict[int, str] = {}
        """The titles of what an exploration found."""
        for index, result in _indexed(folder.results()):
            self._note(index, result)
        self._order = sorted(self._wrong, key=self._wrong.__getitem__)
        agents = list(self.manifest.fleet["agents"])
        self._conditions, self._look_alikes = self.facts.conditions(agents) if self._wrong else ({}, {})
        self.causes: list[Cause] = []
        self.shown: dict[tuple[int, Check], Result] = {}
        """The results that reports show: the causes' examples, then other small ones."""
        self.repeated: dict[tuple[int, Check], bool] = {}
        """For each that was run again, whether it went the same way."""
        self._held_for_real: set[tuple[int, str]] = set()
        """The position and the validator of each check that passed when real brokers played it."""
        self.read_repeats()

    def _note(self, index: int, result: Result) -> None:
        outcome = result["outcome"]
        if self.changes:
            self.changes.add(result)
        self.facts.add(index, ("outcome", _check(result).validator, outcome))
        if result["kind"] == "validator":
            self.validators[result["name"], outcome] += 1
        else:
            self.facts.add(index, *keys_of(result))
            self.scenarios[outcome] += 1
            self._executed += outcome != "skipped" or "pending" in result
            skipped_for = result.get("message", "no reason given") if outcome == "skipped" else None
            self.unchecked.add(result.get("notes", ()), result.get("tracebacks", ()), skipped_for)
            self._note_values(index, result)
        if "starved" in result and result["outcome"] == "passed":
            self.unchecked.spared[result["position"]] = result["name"]
        if went_wrong(result):
            self.unchecked.spared.pop(result["position"], None)
            self.facts.add(index, ("wrong",))
            self._wrong[index] = size_of(result), result["position"]
            if "evidence" in result:
                self._with_evidence.add(index)

    def _note_values(self, index: int, result: Result) -> None:
        values = result.get("values", {})
        self.unchecked.values.add(values, result["outcome"])
        self.facts.add(index, *(("kept", sentence) for sentence in values.get("kept", ())))
        if "claim" in values and result["outcome"] == "failed":
            self._failed_claims[index] = values["claim"]
        if "symptoms" in result:
            self._found[index] = result["name"]
        if "broken" in values and result["outcome"] == "failed":
            self._broken_promises[index] = values["broken"]

    def read_repeats(self) -> None:
        """Work out the causes. A failure that passed when it was run again counts neither for nor against one."""
        repeats = [((result["position"], _check(result).validator), result) for result in self.folder.results(REPEATS)]
        again = {key: result for key, result in repeats if "replay" not in result}
        self._held_for_real = {key for key, result in repeats if "replay" in result and result["outcome"] == "passed"}
        self.causes, self.repeated = [], {}
        positions = {position for position, _ in again}
        rerun = {index: position for index, (_, position) in self._wrong.items() if position in positions}
        for check in (Check(*key) for key in self.facts.values("outcome") if key[1] in ("failed", "error")):
            bad = self.facts("outcome", check.validator, check.outcome)
            good = self.facts("outcome", check.validator, "passed")
            if not check.validator:  # an open question asserts only its own steps, so its pass rules nothing out
                good &= ~self.facts("pending") | self.facts("row")
            good |= self.facts("outcome", check.validator, "failed") if check.outcome == "error" else 0
            for index, position in rerun.items():
                second = again.get((position, check.validator))
                if bad >> index & 1 and second and second["outcome"] in (check.outcome, "passed"):
                    self.repeated[index, check] = went_wrong(second)
                    bad ^= (not went_wrong(second)) << index
            if check == Check("", "failed"):
                bad = self._explain_values(bad)
            cases, rows = self.facts("case"), self.facts("row")
            self.causes += causes_of(check, self._conditions, bad, good, cases, rows, self._order)
        self.causes.sort(key=lambda cause: (cause.check.outcome != "failed", cause.found is None))
        self._fetch(again.values())

    def _explain_values(self, bad: int) -> int:
        """Findings, claims and promises name their own cause. Returns the failures that are left."""
        self.causes += [Cause(Check("", "failed"), title, [index]) for index, title in self._found.items()]
        bad &= ~sum(1 << index for index in self._found)
        claims = {index: claim for index, claim in self._failed_claims.items() if bad >> index & 1}
        self.causes += claim_causes(claims, self.unchecked.values)
        bad &= ~sum(1 << index for index in claims)
        for sentence in dict.fromkeys(self._broken_promises.values()):
            own = sum(1 << index for index, other in self._broken_promises.items() if other == sentence) & bad
            good, cases, rows = self.facts("kept", sentence), self.facts("case"), self.facts("row")
            for cause in causes_of(Check("", "failed"), self._conditions, own, good & ~own, cases, rows, self._order):
                self.causes.append(replace(cause, text=f'the promise "{sentence}": {cause.text}'))
            bad &= ~own
        return bad

    def _fetch(self, again: Iterable[Result]) -> None:
        needed = [*(index for cause in self.causes for index in cause.examples), *(i for i, _ in self.repeated)]
        further = [index for index in self._order if index in self._with_evidence][: max(0, _MOST_SHOWN - len(needed))]
        rank = {index: number for number, index in enumerate(dict.fromkeys([*needed, *further]))}
        evidence = {result["position"]: result["evidence"] for result in again if "evidence" in result}
        found = [(i, r) for i, r in _indexed(self.folder.results() if rank else ()) if i in rank and went_wrong(r)]
        self.shown = {(i, _check(result)): result for i, result in sorted(found, key=lambda pair: rank[pair[0]])}
        evidence |= {result["position"]: result["evidence"] for _, result in found if "evidence" in result}
        kept = {result["position"]: result["kept"] for _, result in found if "kept" in result}
        for result in self.shown.values():
            result["kept"] = kept.get(result["position"], [])
            if result["position"] in evidence:
                result["evidence"] = evidence[result["position"]]

    def mark(self, result: Result) -> str:
        """`new` or `known`, under `--since`."""
        return self.changes.mark(result) if self.changes else ""

    def doubts(self, cause: Cause) -> Iterator[str]:
        """Why the true cause may be another than this run shows."""
        _, position = self._wrong[cause.examples[0]]
        if (position, cause.check.validator) in self._held_for_real:
            yield "Its smallest case passed on real brokers, so the simulator may be at fault. Try `--backend process`."
        if not (found := cause.found):
            return
        if self.manifest.stopped:
            yield "The run ended at this failure, so it cannot tell what else fails, or by which condition."
            return
        if not found.terms and (self.manifest.asked.get("--failed") or self.manifest.asked.get("--case")):
            yield "Only chosen cases ran, so there is no passing one to tell a condition by."
        for term in found.terms:
            if others := self._look_alikes.get(term):
                more = f", or from {len(others) - 1:,} more such" if len(others) > 1 else ""
                yield f'This run cannot tell "{term}" from "{others[0]}"{more}.'
        if found.weak and self.facts("row").bit_count() < self.manifest.fleet["rows"]:
            yield "So small a part of the matrix may fit this by chance. `simmatrix run --full` tries more rows."

    def worth_repeating(self) -> list[int]:
        """The positions of the causes' examples: the first of each, then the second, and so on."""
        ranked = sorted((rank, n, i) for n, cause in enumerate(self.causes) for rank, i in enumerate(cause.examples))
        return list(dict.fromkeys(self._wrong[index][1] for _, _, index in ranked))[:_MOST_REPEATED]

    @property
    def counts(self) -> Counter[str]:
        counts = self.scenarios.copy()
        for (_, outcome), number in self.validators.items():
            counts[outcome] += number
        return counts

    @property
    def on_the_whole(self) -> list[tuple[str, str]]:
        problems = list(self.manifest.problems)
        if self.manifest.explored:
            problems += self.manifest.explored.problems()
            if not self.manifest.finished:
                problems.append("The exploration was interrupted.")
            elif not self.manifest.explored.scenarios and not problems:
                problems.append("The time ran out while the fleet was observed. Give more, or lower bus.watch.")
            elif not self._executed and not problems:
                problems.append("No drawn scenario had a verdict, so nothing was checked.")
        elif not self.manifest.finished:
            if not (self.manifest.merged and problems) and not self.manifest.stopped:
                problems.append("The run did not finish. The same `simmatrix run` with --resume continues it.")
        elif self.manifest.shard[1] == 1 and (untried := self.unchecked.values.no_claim_tried()):
            problems.append(untried)  # another shard may have tried one, which only the merge can tell
        elif self.scenarios and not self._executed:
            problems.append("No scenario ran: each was skipped, so nothing was checked.")
        elif not self._executed:
            problems.append("No scenario ran, so nothing was checked. Is a tag mistyped, or the shard empty?")
        complaints = [*self.manifest.complaints, *self.unchecked.never_reached()]
        return [*(("failed", text) for text in complaints), *(("error", text) for text in problems)]

    def all_results(self) -> Iterator[Result]:
        """With the findings on the run itself, so that a red run never has a green file."""
        yield from map(self._naming_the_culprit, self.folder.results())
        for number, (outcome, text) in enumerate(self.on_the_whole, 1):
            yield Result(
                version=VERSION,
                kind="scenario",
                name=f"the run as a whole ({number})",
                case=None,
                outcome="failed" if outcome == "failed" else "error",
                position=0,
                feature="simmatrix",
                seconds=0,
                message=text,
            )

    def _naming_the_culprit(self, result: Result) -> Result:
        claim = result.get("values", {}).get("claim")
        if claim and result["outcome"] == "failed" and (line := blame(claim, self.unchecked.values)):
            result["message"] = f"{line}\n{result.get('message', '')}"
        return result

    @property
    def exit_code(self) -> int:
        outcomes = {*self.counts, *(outcome for outcome, _ in self.on_the_whole)}
        return 1 if "failed" in outcomes else 2 if "error" in outcomes else 0


def _check(result: Result) -> Check:
    return Check(result["name"] if result["kind"] == "validator" else "", result["outcome"])


def _indexed(results: Iterable[Result]) -> Iterator[tuple[int, Result]]:
    """A validator's line follows its scenario's, and has the same index."""
    index = -1
    for result in results:
        index += result["kind"] == "scenario"
        yield index, result
