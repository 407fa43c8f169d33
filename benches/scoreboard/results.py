"""What a run measured, and its means. A ratio says how many times as fast tamis is as the faster peer."""

from dataclasses import dataclass, field
from statistics import geometric_mean


@dataclass(frozen=True)
class Measurement:
    """The seconds of each engine, for one job on one table."""

    job: str
    family: str
    table: str
    seconds: dict[str, float]

    @property
    def ratio(self) -> float:
        """The time of the faster peer, over that of tamis."""
        return min(time for engine, time in self.seconds.items() if engine != "tamis") / self.seconds["tamis"]


@dataclass(frozen=True)
class Row:
    """One job, on all tables."""

    measurements: list[Measurement]

    @property
    def job(self) -> str:
        """Its name."""
        return self.measurements[0].job

    @property
    def ratio(self) -> float:
        """The geometric mean over the tables."""
        return geometric_mean(measurement.ratio for measurement in self.measurements)

    def seconds(self, engine: str) -> float | None:
        """The geometric mean over the tables, if the engine took part."""
        times = [measurement.seconds[engine] for measurement in self.measurements if engine in measurement.seconds]
        return geometric_mean(times) if times else None


@dataclass(frozen=True)
class Family:
    """Some jobs that are reported together, with the worst first."""

    name: str
    rows: list[Row]

    @property
    def mean(self) -> float:
        """The geometric mean over the jobs."""
        return geometric_mean(row.ratio for row in self.rows)

    @property
    def worst(self) -> Row:
        """The job with the least ratio."""
        return self.rows[0]

    @property
    def behind(self) -> int:
        """The number of jobs in which a peer is faster."""
        return sum(row.ratio < 1 for row in self.rows)


@dataclass
class Group:
    """All that was measured of one group of jobs."""

    name: str
    measurements: list[Measurement] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def families(self) -> list[Family]:
        """Each family, in the order of the run."""
        names = dict.fromkeys(measurement.family for measurement in self.measurements)
        return [gather(name, [one for one in self.measurements if one.family == name]) for name in names]

    def whole(self) -> Family:
        """Every job, as one family."""
        return gather("All", self.measurements)


def gather(name: str, measurements: list[Measurement]) -> Family:
    """Brings the tables of each job together."""
    by_job: dict[str, list[Measurement]] = {}
    for measurement in measurements:
        by_job.setdefault(measurement.job, []).append(measurement)
    return Family(name, sorted(map(Row, by_job.values()), key=lambda row: row.ratio))
