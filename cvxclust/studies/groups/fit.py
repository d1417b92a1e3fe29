"""A grouping, saved so that new people can be assigned to it. It holds nobody's id or answers."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, get_args

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Triplets
from cvxclust.base.saving import save_whole
from cvxclust.formulations.outliers.screening import Ordinary
from cvxclust.readers import ReadOptions
from cvxclust.studies.groups.members import people_table, profile_fates
from cvxclust.studies.groups.profiles import Profiles
from cvxclust.studies.groups.responses import Features, Kind
from cvxclust.studies.groups.sources import as_study, as_votes

FORMAT = "cvxclust fit"
VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The groups' profiles, and how often their ordinary members go against them."""

    features: Features
    profiles: Profiles
    ordinary: list[Ordinary]

    def assign(self, source: Any, **reading: Unpack[ReadOptions]) -> pd.DataFrame:
        """The people table for a new study. Answers about unknown ids are not counted."""
        study = as_study(source, **reading)
        fitted_on, given = (
            "triplets" if is_triplets else "votes"
            for is_triplets in (self.features.kind != "votes", isinstance(study, Triplets))
        )
        if given != fitted_on:
            raise InputError(f"The fit is of {fitted_on}, but the new study holds {given}.")
        responses = self.features.responses(as_votes(study))
        responses = responses.select(np.diff(responses.design.indptr)[responses.question] > 0)
        if not len(responses):
            raise InputError(
                "The new study has no question in common with the fit, whose ids are like "
                f"{self.features.names.tolist()[:3]}. Use the same ids in both."
            )
        signs = np.sign(responses.design @ self.profiles.scores)
        fates = profile_fates(responses.total(signs, -signs), responses.counts, self.ordinary)
        chances = self.profiles.chances(responses)
        return people_table(study.people, chances.argmax(1), chances, fates, responses.counts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that ``load_fit`` reads."""
        content = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.features.kind,
            "shares": self.profiles.shares.tolist(),
            "ordinary": [usual._asdict() for usual in self.ordinary],
            "names": [str(name) for name in self.features.names],
            "codes": self.features.codes.tolist(),
            "profiles": self.profiles.scores.T.round(6).tolist(),
        }
        save_whole(path, (json.dumps(content, ensure_ascii=False) + "\n").encode())

    def __repr__(self) -> str:
        groups = len(self.profiles.shares)
        return f"<Fit of {groups} groups on {len(self.features):,} {self.features.kind}>"


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Read a fit, given its file or the output folder of ``cvxclust cluster``."""
    path = Path(path, "fit.json") if Path(path).is_dir() else Path(path)
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(content["format"])
        if content["version"] <= VERSION:
            return _version_1(content)
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a saved fit, or is damaged. Use the fit.json of cvxclust cluster."
        ) from error
    raise InputError(
        f"{path} is a fit of version {content['version']}, and this cvxclust reads up to "
        f"version {VERSION}. Upgrade cvxclust."
    )


def _version_1(content: dict[str, Any]) -> Fit:
    names, codes = pd.Index(content["names"]), np.array(content["codes"], np.int64)
    scores, shares = np.array(content["profiles"], float).T, np.array(content["shares"], float)
    ordinary = [Ordinary(float(o["rate"]), float(o["correlation"])) for o in content["ordinary"]]
    sound = (
        content["kind"] in get_args(Kind)
        and names.is_unique
        and scores.shape == codes.shape + shares.shape == (codes.size, len(ordinary))
        and scores.size > 0
        and np.isfinite(scores).all()
        and (np.diff(codes) > 0).all()
        and ((shares > 0) & (shares <= 1)).all()
        and all(0 <= value <= 1 for usual in ordinary for value in usual)
    )
    if not sound:
        raise ValueError("its parts do not match")
    return Fit(Features(content["kind"], names, codes), Profiles(scores, shares), ordinary)


def assign(fit: Any, source: Any, **reading: Unpack[ReadOptions]) -> pd.DataFrame:
    """Put new people into the groups of a ``Clustering``, its ``Fit``, or a saved fit's path."""
    fit = load_fit(fit) if isinstance(fit, str | os.PathLike) else getattr(fit, "fit", fit)
    if not isinstance(fit, Fit):
        raise InputError("assign takes the result of cluster, or the path of its fit.json.")
    return fit.assign(source, **reading)
