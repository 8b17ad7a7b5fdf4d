"""Keep what a job compiled to on shelves, under the job's fingerprint, and get it back."""

import hashlib
import logging
from collections.abc import Sequence
from functools import lru_cache, partial

from numba_ext.dispatcher import serialization
from numba_ext.dispatcher.fingerprint import Fingerprint, NoFingerprintError
from numba_ext.dispatcher.shelves import Shelf
from numba_ext.dispatcher.variant import Outcome, Request, Variant
from numba_ext.forms import form
from numba_ext.forms.form import Form
from numba_ext.forms.program import Program
from numba_ext.forms.prover import Claims
from numba_ext.target.compiler import Job

logger = logging.getLogger("numba_ext")


def fetch(shelves: Sequence[Shelf], key: str) -> bytes | None:
    return next(filter(None, (shelf.get(key) for shelf in shelves)), None)


def store(shelves: Sequence[Shelf], key: str, entry: bytes) -> None:
    for shelf in shelves:
        shelf.put(key, entry)


class Record:
    """One job's place on the shelves."""

    def __init__(self, shelves: Sequence[Shelf], job: Job, fingerprint: Fingerprint) -> None:
        self._shelves, self._job, self._fingerprint = shelves, job, fingerprint

    @classmethod
    def of(cls, shelves: Sequence[Shelf], job: Job) -> "Record | None":
        if not shelves:
            return None
        function, *settings = vars(job).values()
        try:
            return cls(shelves, job, Fingerprint(function, *settings))
        except NoFingerprintError as error:
            _decline(job, error)
            return None

    def load(self) -> Outcome | None:
        fingerprint = self._fingerprint
        if (entry := fetch(self._shelves, fingerprint.digest)) is None:
            return None
        watched, result = serialization.loads(entry, fingerprint.objects)
        places = fingerprint.captures.places()
        captures = fingerprint.captures.restricted_to({places[number] for number in watched})
        if isinstance(result, Program):
            return Variant(self._job, result, captures, self._builder(entry))
        return Request(result, captures)

    def save(self, outcome: Outcome) -> None:
        fingerprint, read = self._fingerprint, set(outcome.captures.places())
        places = fingerprint.captures.places()
        if not read <= set(places) or fingerprint.captures.restricted_to(read).changed():
            return _decline(self._job, "it uses an extension, or values that only a compile finds")
        watched = [number for number, place in enumerate(places) if place in read]
        result = outcome.program if isinstance(outcome, Variant) else outcome.names
        try:
            entry = serialization.dumps((watched, result), fingerprint.objects)
        except TypeError as error:
            return _decline(self._job, error)
        store(self._shelves, fingerprint.digest, entry)
        if isinstance(outcome, Variant):
            outcome.build = self._builder(entry)

    def _builder(self, entry: bytes) -> partial[Form]:
        """Forms go by the program's own bytes, so that none is paired with a rival's program."""
        identity = hashlib.sha256(self._fingerprint.digest.encode() + entry).digest()
        return partial(_form, self._shelves, identity)


def _form(shelves: Sequence[Shelf], identity: bytes, program: Program, claims: Claims) -> Form:
    key = hashlib.sha256(identity + serialization.dumps(claims)).hexdigest()
    if (entry := fetch(shelves, key)) is None:
        store(shelves, key, entry := serialization.dumps(form.build(program, claims)))
    return _load_form(entry)


@lru_cache(maxsize=32)
def _load_form(entry: bytes) -> Form:
    """Copies of a kernel get the same object, which the driver then builds only once."""
    return serialization.loads(entry)


def _decline(job: Job, reason: object) -> None:
    logger.debug("%s: not cached, since %s", job.function.__qualname__, reason)
