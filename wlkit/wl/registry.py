"""Look up tests by name, and query the partial order of their strength."""

import re
from collections.abc import Iterable

from wlkit.errors import InputError, TooLargeError, suggest_name
from wlkit.wl import rules
from wlkit.wl.bounds import AggregationTest
from wlkit.wl.color.one_wl import ONE_WL, OneWL
from wlkit.wl.encodings.registry import parse_node_encoding
from wlkit.wl.fwl.folklore import MAX_TUPLES, FolkloreWL
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.loading import import_user_object, is_test, load_test
from wlkit.wl.refinement import Refinement
from wlkit.wl.variants.builtin import BUILTIN_VARIANTS
from wlkit.wl.variants.encoded import ROOTS, EncodedTest

TestLike = str | Refinement
TestsLike = TestLike | Iterable[TestLike]

_MAX_K = 60  # NumPy arrays have at most 64 axes
_ENCODED_TEST_PATTERN = re.compile(r"(.+?)((?:\+ *[a-zA-Z]* *(?::[\d ]*)?)+)")
_IMPORT_SPEC_PATTERN = re.compile(r"([^=]+\.py|[\w.]+):[^\W\d]\w*")
TESTS: dict[str, Refinement] = {
    test.name: test
    for test in (
        AggregationTest("set", rules.SET, "max"),
        AggregationTest("proportions", rules.PROPORTIONS, "mean", refines=("set",)),
        ONE_WL,
        *BUILTIN_VARIANTS,
    )
}
_NAMED_TESTS = {**TESTS, **GEOMETRIC_TESTS}


def parse_test(test: TestLike, device: str = "cpu") -> Refinement:
    """Return the test for a name, `TEST+ENCODING` or `file.py:name`; pass an instance through.

    `k-wl` is the oblivious test. It runs as (k - 1)-FWL, which has the same power.
    """
    if isinstance(test, Refinement):
        return test
    if not isinstance(test, str):
        raise InputError(f"test must be a name or an instance of wlkit.Refinement; got {test!r}")
    text = test.strip()
    if encoded_match := _ENCODED_TEST_PATTERN.fullmatch(text):
        encodings = tuple(encoded_match[2].lower().replace(" ", "").split("+")[1:])
        for encoding in set(encodings) - {ROOTS}:
            parse_node_encoding(encoding)
        return EncodedTest(text, parse_test(encoded_match[1], device), encodings)
    if _IMPORT_SPEC_PATTERN.fullmatch(text):
        return load_test(text)
    name = text.lower()
    if name in _NAMED_TESTS:
        return _NAMED_TESTS[name]
    match = re.fullmatch(r"([1-9]\d{0,8})-(f?)wl", name)
    if not match:
        valid_names = [*_NAMED_TESTS, "2-wl", "3-wl", "2-fwl", "3-fwl"]
        raise InputError(f"unknown WL test {test!r}. {suggest_name(name, valid_names)}")
    k = int(match[1]) if match[2] else int(match[1]) - 1
    if k > _MAX_K:
        raise TooLargeError(f"{name} needs 2^{k} tuples on two nodes; the limit is k = {_MAX_K}")
    return OneWL(name) if k == 1 else FolkloreWL(name, k, device)


def try_parse_test(value: object, device: str = "cpu") -> Refinement | None:
    """Return the test that `value` denotes, or None if it may denote a model instead."""
    if not isinstance(value, str):
        return value if isinstance(value, Refinement) else None
    encoded_match = _ENCODED_TEST_PATTERN.fullmatch(value.strip())
    base = encoded_match[1].strip() if encoded_match else value.strip()
    if _IMPORT_SPEC_PATTERN.fullmatch(base):
        names_test = is_test(import_user_object(base))
    else:
        names_test = base.lower() in _NAMED_TESTS or bool(
            re.fullmatch(r"[\w-]*wl(-\w\w)?|geo-[\w-]*", base.lower())
        )
    return parse_test(value, device) if names_test else None


def parse_tests(tests: TestsLike, device: str = "cpu") -> dict[str, Refinement]:
    """Parse one test, an iterable or a comma-separated string; key each by the name given."""
    if isinstance(tests, str):
        tests = tests.split(",")
    parsed: dict[str, Refinement] = {}
    for value in tests if isinstance(tests, Iterable) else [tests]:
        test = parse_test(value, device)
        name = value.strip() if isinstance(value, str) else test.name
        if parsed.setdefault(name, test) != test:
            raise InputError(f"two tests are named {name!r}; give each a unique name")
    return parsed


def is_refinement_of(a: TestLike, b: TestLike) -> bool:
    """Return whether `a` is known to separate every pair that `b` does, once both are stable."""
    stronger, weaker = parse_test(a), parse_test(b)
    if isinstance(stronger, EncodedTest):
        if isinstance(weaker, EncodedTest) and set(weaker.encodings) <= set(stronger.encodings):
            weaker = weaker.test
        return is_refinement_of(stronger.test, weaker)
    refined_tests = [stronger]
    seen_names: set[str] = set()
    for test in refined_tests:
        refined_tests += map(parse_test, set(test.refines) - seen_names)
        seen_names.update(test.refines)
    return weaker in refined_tests or any(
        is_refinement_of(t, weaker) for t in refined_tests if isinstance(t, EncodedTest)
    )


def refines_one_wl(test: Refinement) -> bool:
    return is_refinement_of(test, ONE_WL)


def list_test_cascade(test: Refinement, node_count: int) -> list[Refinement]:
    """Return the tests above 1-WL to run in order on `node_count` nodes, ending with `test`.

    The cheaper tests come first, so that `test` runs only if they fail. The list is empty for 1-WL.
    """
    if isinstance(test, FolkloreWL) and node_count**test.k <= MAX_TUPLES:
        return [*(parse_test(f"{k}-fwl", test.device) for k in range(2, test.k)), test]
    return [] if isinstance(test, OneWL) else [test]
