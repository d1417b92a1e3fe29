"""A grouping, saved so that new people can be assigned to it. It holds nobody's id or answers."""

from __future__ import annotations

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, get_args

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.base.saving import save_whole
from cvxclust.formulations.outliers.screening import Ordinary
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import study_in
from cvxclust.studies.groups import duplicates, habits
from cvxclust.studies.groups.members import members, members_of_version_1
from cvxclust.studies.groups.mixture import Profiles, Strays
from cvxclust.studies.groups.responses import Features, Kind
from cvxclust.studies.groups.sources import as_votes

FORMAT = "cvxclust fit"
VERSION = 2
STUDIES = {"votes": Votes, "triplets": Triplets, "pairs": Triplets, "items": Comparisons}
NO_STRAYS = Strays(0.0, 0.0)  # Version 1 allowed for none, nor for habits or trials.


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The part of a `Clustering` that is needed to place new people. It holds nobody's id.

    Get one from ``Clustering.fit`` or from `load_fit`.

    Attributes
    ----------
    features : Features
        The questions, items or pairs of items that the profiles are about.
    profiles : Profiles
        Each part's log odds on those features, and its share of the people.
    ordinary : list of Ordinary
        For each part, how often its ordinary members go against it. This decides who is an outlier.
    """

    features: Features
    profiles: Profiles
    ordinary: list[Ordinary]

    def assign(self, source: Any, **reading: Unpack[ReadOptions]) -> pd.DataFrame:
        """Place the people of another study in these parts. See `cvxclust.assign`."""
        study, wanted = study_in(source, **reading), STUDIES[self.features.kind]
        if not isinstance(study, wanted):
            fitted_on, given = wanted.__name__.lower(), type(study).__name__.lower()
            raise InputError(f"The fit is of {fitted_on}, but the new study holds {given}.")
        votes, side = as_votes(study)
        data = self.features.responses(votes, side)
        data = data.select(np.diff(data.design.indptr)[data.question] > 0)
        if not len(data):
            raise InputError(
                "The new study has no question in common with the fit, whose ids are like "
                f"{self.features.names.tolist()[:3]}. Use the same ids in both."
            )
        if self.profiles.strays == NO_STRAYS:
            placed = members_of_version_1(data, self.profiles, self.ordinary)
        else:
            seen = self.profiles.posterior(data), self.profiles.agreements(data)
            found = habits.one_sided(data, self.profiles), duplicates.originals(data)
            placed = members(data, *seen, self.ordinary, *found)
        return placed.table(votes.people, data.counts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, which `load_fit` reads.

        Parameters
        ----------
        path : path
            The file to write. One that exists is replaced whole, or not at all.
        """
        content = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.features.kind,
            "shares": self.profiles.shares.tolist(),
            "strays": self.profiles.strays._asdict(),
            "ordinary": [usual._asdict() for usual in self.ordinary],
            "names": [str(name) for name in self.features.names],
            "codes": self.features.codes.tolist(),
            "profiles": self.profiles.scores.T.round(6).tolist(),
        }
        content["checksum"] = _checksum(content)
        save_whole(path, (json.dumps(content, ensure_ascii=False) + "\n").encode())

    def __repr__(self) -> str:
        groups = len(self.profiles.shares)
        return f"<Fit of {groups} groups on {len(self.features):,} {self.features.kind}>"


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that this release, or an earlier one, has saved.

    Parameters
    ----------
    path : path
        A file that `Fit.save` wrote, or the output folder of ``cvxclust cluster``.

    Returns
    -------
    Fit
        The saved parts, whose ``assign`` places new people.

    Raises
    ------
    InputError
        If the file is not a fit, has been damaged or edited, or is from a newer release.
    OSError
        If the file cannot be opened.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> cc.cluster(planted.answers).fit.save("fit.json")
    >>> cc.load_fit("fit.json")
    <Fit of 2 groups on 40 votes>
    """
    path = Path(path, "fit.json") if Path(path).is_dir() else Path(path)
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(content["format"])
        if content["version"] <= VERSION:
            return _fit(content)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is not a saved fit, or is damaged. Use the fit.json of cvxclust cluster."
        ) from error
    raise InputError(
        f"{path} is a fit of version {content['version']}, and this cvxclust reads up to "
        f"version {VERSION}. Upgrade cvxclust."
    )


def _checksum(content: dict[str, Any]) -> int:
    """Of what is read, so that spacing and the spelling of numbers do not matter."""
    settings = [
        *content["strays"].items(),
        *(x for one in content["ordinary"] for x in one.items()),
    ]
    numbers = (
        content["shares"],
        content["codes"],
        content["profiles"],
        [v for _, v in sorted(settings)],
    )
    text = json.dumps([content["kind"], content["names"]]).encode()
    return zlib.crc32(text + b"".join((np.array(part, "<f8") + 0.0).tobytes() for part in numbers))


def _fit(content: dict[str, Any]) -> Fit:
    strays = NO_STRAYS
    if content["version"] != 1:
        if content["checksum"] != _checksum(content):
            raise ValueError("it has been changed")
        strays = Strays(**content["strays"])
    names, codes = pd.Index(content["names"]), np.array(content["codes"], np.int64)
    scores, shares = np.array(content["profiles"], float).T, np.array(content["shares"], float)
    ordinary = [Ordinary(float(o["rate"]), float(o["correlation"])) for o in content["ordinary"]]
    features = Features(content["kind"], names, codes)
    sound = (
        content["kind"] in get_args(Kind)
        and names.is_unique
        and all(isinstance(name, str) for name in names)
        and scores.shape == codes.shape + shares.shape == (codes.size, len(ordinary))
        and scores.size > 0
        and np.isfinite(scores).all()
        and (np.diff(codes) > 0).all()
        and _names_fit_codes(features)
        and ((shares > 0) & (shares <= 1)).all()
        and all(0 <= value <= 1 for usual in ordinary for value in usual)
    )
    if not sound:
        raise ValueError("its parts do not match")
    return Fit(features, Profiles(scores, shares, strays), ordinary)


def _names_fit_codes(features: Features) -> bool:
    """Codes count in the base of the number of names, so with a name missing they are nonsense."""
    size, codes = len(features.names), features.codes
    if features.kind == "votes":
        return np.array_equal(codes, np.arange(size))
    digits = {"items": 1, "pairs": 2, "triplets": 3}[features.kind]
    places = np.array(np.unravel_index(codes, [size] * digits))
    return bool((np.diff(places[-2:], axis=0) >= 0).all())


def assign(fit: Any, source: Any, **reading: Unpack[ReadOptions]) -> pd.DataFrame:
    """Place new people in the parts of an earlier clustering. The parts do not change.

    Parameters
    ----------
    fit : Clustering, Fit or path
        The result of `cluster`, its ``fit``, or what `load_fit` takes.
    source : path, list of paths, DataFrame, Reading, study, or array of shape (people, questions)
        The new people's answers, of the same kind as the fit's, in any form that `cluster` takes.
        Answers about questions or items that the fit does not know are not counted.
    **reading
        Keywords of `read_study` for a source that is a file or a table: ``columns``, ``values``,
        ``zero``, ``where``, ``encoding``, ``labels`` and ``per_user``.

    Returns
    -------
    DataFrame
        A row for each new person, with the columns of ``Clustering.people`` except the axes.

    Raises
    ------
    InputError
        If the answers are of another kind than the fit's, or share no question with it.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> result = cc.cluster(planted.answers[1:-1])
    >>> cc.assign(result, planted.answers[[0, -1]])["cluster"].tolist()
    [0, 1]
    """
    fit = load_fit(fit) if isinstance(fit, str | os.PathLike) else getattr(fit, "fit", fit)
    if not isinstance(fit, Fit):
        raise InputError("assign takes the result of cluster, or the path of its fit.json.")
    return fit.assign(source, **reading)
