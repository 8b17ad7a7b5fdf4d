"""One compiled variant of a kernel, with the forms that have been built of it."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from numba_ext.forms import form
from numba_ext.forms.form import Form
from numba_ext.forms.program import Program
from numba_ext.forms.prover import Claims
from numba_ext.target.captures import Captures
from numba_ext.target.compiler import Job

# A variant with this many forms gets no more for speed, only those that safety requires.
MAX_TUNED_FORMS = 4


class Variant:
    def __init__(
        self,
        job: Job,
        program: Program,
        captures: Captures,
        build: Callable[[Program, Claims], Form] = form.build,
    ) -> None:
        self.job, self.program, self.captures, self.build = job, program, captures, build
        self.last_used = 0
        self._forms: list[Form] = []
        self._lock = threading.Lock()

    def form_for(self, proven: Claims, worth_tuning: bool) -> Form:
        """A form that claims nothing but what is `proven`: if it pays, all of that."""
        with self._lock:
            fitting = (each for each in self._forms if each.claims <= proven)
            best = max(fitting, key=lambda each: len(each.claims), default=None)
            may_tune = len(self._forms) < MAX_TUNED_FORMS
            if best and (best.claims == proven or not (worth_tuning and may_tune)):
                return best
            if not may_tune:  # Claim less and less, so that the forms come to an end.
                proven = proven.intersection(*(each.claims for each in self._forms))
            self._forms.append(built := self.build(self.program, proven))
            return built

    def shown_form(self) -> Form:
        """The form to inspect: the first that was launched, or else the one with every check."""
        return self._forms[0] if self._forms else self.form_for(frozenset(), worth_tuning=False)


class Request(NamedTuple):
    """A compile that ended by asking for the values of these parameters."""

    names: frozenset[str]
    captures: Captures


Outcome = Variant | Request
