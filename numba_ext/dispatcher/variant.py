"""One compiled variant of a kernel, with the forms that have been built of it."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from numba_ext.forms import form, tuning
from numba_ext.forms.form import Form
from numba_ext.forms.program import Program
from numba_ext.forms.prover import Claims
from numba_ext.target.captures import Captures
from numba_ext.target.compiler import Job

# With so many forms a variant gets no more with pins, and then none but those that safety needs.
_PINNED_FORMS, _TUNED_FORMS = 4, 8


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
        """A form that claims nothing but what is `proven`: if it pays, all of that.

        Later forms claim less and less, so that new shapes soon stop causing builds.
        """
        with self._lock:
            wanted = proven if worth_tuning else tuning.essential(proven)
            if len(self._forms) >= _PINNED_FORMS:
                wanted = tuning.without_pins(wanted)
            if len(self._forms) >= _TUNED_FORMS:
                wanted = wanted.intersection(*(each.claims for each in self._forms))
            fitting = [each for each in self._forms if each.claims <= proven]
            if good := [each for each in fitting if each.claims >= wanted or not worth_tuning]:
                return max(good, key=lambda each: len(each.claims))
            self._forms.append(built := self.build(self.program, wanted))
            return built

    def shown_form(self) -> Form:
        """The form to inspect: the first that was launched, or else the one with every check."""
        return self._forms[0] if self._forms else self.form_for(frozenset(), worth_tuning=False)


class Request(NamedTuple):
    """A compile that ended by asking for the values of these parameters."""

    names: frozenset[str]
    captures: Captures


Outcome = Variant | Request
