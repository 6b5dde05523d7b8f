"""The scripted model in scenarios, with real agents."""

import sys

import pytest

from simmatrix_bdd import ContractError
from tests.fleets.askers import asker_project, verdicts
from tests.support.rig import need_backend

ROUTES = {"small": {"text": "bill"}, "idle": []}


def answers(*texts):
    return 'the query "answers" returns\n' + "".join(f"      | {text} |\n" for text in ("answer", *texts))


@pytest.mark.parametrize("backend", ["process", "docker"])
def test_each_case_gets_the_script_afresh_and_fails_beyond_it(tmp_path, backend):
    need_backend(backend)
    asked = f"""
  Scenario: asked
    When one signal is sent
    Then {answers("bill")}
    And the model got 1 request for "small"
    And the model got 0 requests for "idle"
    And a request for "small" contained "café"
    And request 1 for "sort mail" contained "Letter"
    And no request for "small" contained "password"
    And the model had a peak of 1 request in flight
"""
    beyond = "  Scenario: beyond\n    When one signal is sent\n    And one signal is sent\n"
    done = asker_project(tmp_path, ROUTES).feature(asked + beyond + asked).behave(f"-Dbackend={backend}")
    assert verdicts(done) == {"passed": 2, "failed": 1}, done.out
    assert 'the route "small" has no reply left for the model "small"' in done.out


def test_each_check_can_fail(tmp_path):
    wrong = {
        'the model got 2 requests for "small"': "expected 2, found 1",
        'the model got 0 requests for "smal"': 'did you mean "small"',
        'a request for "small" contained "parcel"': 'No request for "small" contained "parcel"',
        'no request for "small" contained "Letter"': 'A request for "small" contained "Letter"',
        'no request for "idle" contained "Letter"': "nothing to look at",
        'request 1 for "small" contained "parcel"': 'did not contain "parcel"',
        'request 2 for "small" contained "Letter"': "There is no request 2",
        "the model had a peak of 2 requests in flight": "in flight at once: expected 2, found 1",
        "the model had at most 0 requests in flight": "expected at most 0, found 1",
    }
    scenarios = "".join(f"Scenario: wrong\n  When one signal is sent\n  Then {step}\n" for step in wrong)
    done = asker_project(tmp_path, ROUTES).feature(scenarios).behave()
    assert verdicts(done) == {"failed": len(wrong) - 1, "error": 1}, done.out
    assert [cause for cause in wrong.values() if cause not in done.out] == []


def test_steps_script_replies_and_faults(tmp_path):
    project = asker_project(tmp_path, ROUTES).feature(f"""
  Scenario: a failure before a reply happens once
    Given the model fails for "small" with status 429
    And the model replies to "small" with "second try" after 10ms
    When one signal is sent
    Then {answers("second try")}
  Scenario: a last failure lasts until the next step replaces it
    Given the model fails for "small" with status 500
    When one signal is sent
    And the model answers nonsense for "small"
    And one signal is sent
    And the model replies to "small" by calling "file" with {{}}
    And one signal is sent
    Then {answers("HTTPError", "JSONDecodeError", '{"name": "file", "arguments": "{}"}')}
    And the model got 5 requests for "small"
  Scenario: a scenario's key goes before the contract's, and serves any instance count
    Given asker runs 3 instances
    And the model replies to "sort mail" with "own"
    And the model repeats its last reply to "sort mail"
    When one signal is sent
    Then {answers("own", "own", "own")}
    And the model got 0 requests for "small"
""")
    done = project.behave()
    assert verdicts(done) == {"passed": 3}, done.out


def test_a_client_gives_up_on_a_model_that_times_out(tmp_path):
    project = asker_project(tmp_path, ROUTES, env={"PATIENCE": "1"}).feature(f"""
  Scenario: silence
    Given the model times out for "small"
    When one signal is sent
    Then {answers("TimeoutError")}
    And the model got 2 requests for "small"
""")
    done = project.behave()
    assert verdicts(done) == {"passed": 1}, done.out


def test_the_fleet_is_not_settled_while_the_model_is_at_work(tmp_path):
    routes = {"small": [{"error": 503, "delay": "1500ms"}, {"text": "late"}]}
    project = asker_project(tmp_path, routes, stores=False, env={"PUBLISH_FIRST": "1"})
    project.edit("simmatrix.yaml", "200ms", "1s")
    done = project.feature(f"  Scenario: late\n    When one signal is sent\n    Then {answers('late')}").behave()
    assert verdicts(done) == {"passed": 1}, done.out


@pytest.mark.parametrize(
    ("routes", "option", "step", "cause"),
    [
        (None, "in-process", 'the model times out for "small"', "needs an llm section"),
        (ROUTES, "process", 'the model fails for "small" with status 200', "from 400 to 599"),
        (ROUTES, "process", 'the model replies to "small" by calling "f" with [1]', "wanted a JSON object"),
        (ROUTES, "process", 'the model repeats its last reply to "idle"', "no reply left"),
    ],
)
def test_what_cannot_be_played_is_an_error_with_its_cause(tmp_path, routes, option, step, cause):
    project = asker_project(tmp_path, routes).feature(f"Scenario: s\n  Given {step}\n  When one signal is sent\n")
    done = project.behave(f"-Dbackend={option}")
    assert (verdicts(done), cause in done.out) == ({"error": 1}, True), done.out


@pytest.mark.parametrize(("routes", "verdict"), [(None, "passed"), (ROUTES, "error")])
def test_only_a_fleet_with_a_model_needs_aiohttp(tmp_path, routes, verdict):
    project = asker_project(tmp_path, routes).feature("Scenario: s\n  When one signal is sent\n")
    without = "import sys, behave.__main__ as behave; sys.modules['aiohttp'] = None; sys.exit(behave.main())"
    done = project.run(sys.executable, "-c", without)
    assert verdicts(done) == {verdict: 1}, done.out
    assert ("pip install 'simmatrix-bdd[llm]'" in done.out) == bool(routes)


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({"m": {"delay": "1s"}}, "wanted text, tool_call or both"),
        ({"m": [{"text": "a", "error": 500}]}, "wanted text, tool_call or both"),
        ({"m": [{"text": "a", "repeat": True}, {"text": "b"}]}, "repeat on the last reply only"),
        ({"m": [{"error": 200}]}, "at least 400"),
        ({"m": [{"txet": "a"}]}, 'did you mean "text"'),
        ({"m": [{"tool_call": {"nam": "f"}}]}, 'did you mean "name"'),
        ({"": [{"text": "a"}]}, "a model's name or words of a system prompt"),
    ],
)
def test_a_bad_route_is_refused(tmp_path, routes, cause):
    with pytest.raises(ContractError, match=cause):
        _ = asker_project(tmp_path, routes).contract
