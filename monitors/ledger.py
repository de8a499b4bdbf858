"""What became of every record that was read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from .errors import SourcesieveError


@dataclass(frozen=True)
class Ledger:
    """Readers count `read` and the counting stage the rest, so that the two can be compared."""

    read: int = 0
    used: int = 0
    late: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    """Records by the reason for their rejection, from a small fixed set."""
    examples: dict[str, str] = field(default_factory=dict)
    """For each reason, where one such record is and what is wrong with it."""

    @property
    def total_rejected(self) -> int:
        return sum(self.rejected.values())

    @property
    def balances(self) -> bool:
        return self.read == self.used + self.total_rejected + self.late


def add_ledgers(ledgers: Iterable[Ledger]) -> Ledger:
    """The sum of ledgers, with the first example of each reason."""
    parts = list(ledgers)
    rejected: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for part in parts:
        rejected.update(part.rejected)
        examples = part.examples | examples
    return Ledger(
        read=sum(part.read for part in parts),
        used=sum(part.used for part in parts),
        late=sum(part.late for part in parts),
        rejected=dict(rejected.most_common()),
        examples=examples,
    )


def check_ledger(ledger: Ledger) -> None:
    """Raise unless every record is accounted for and at least half could be used."""
    if not ledger.balances:
        raise SourcesieveError(f"records went uncounted, which is a bug in sourcesieve: {ledger}")
    if not ledger.read:
        raise SourcesieveError("the input holds no records")
    if ledger.total_rejected > ledger.read / 2:
        reason, count = next(iter(ledger.rejected.items()))
        raise SourcesieveError(
            f"{ledger.total_rejected:,} of {ledger.read:,} records were rejected, {count:,} for "
            f'"{reason}", such as {ledger.examples[reason]}'
        )
