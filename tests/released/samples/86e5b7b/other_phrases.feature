Feature: Phrases that cannot run in-process

  Scenario: For a dry run only
    Given the model replies to "small" with "yes"
    Given the model replies to "small" with "yes" after 2s
    Given the model replies to "small" by calling "look" with {"room": 7}
    Given the model repeats its last reply to "small"
    Given the model fails for "small" with status 429
    Given the model times out for "small"
    Given the model answers nonsense for "small"
    When the model replies to "small" with "yes"
    When the model replies to "small" with "yes" after 2s
    When the model replies to "small" by calling "look" with {"room": 7}
    When the model repeats its last reply to "small"
    When the model fails for "small" with status 429
    When the model times out for "small"
    When the model answers nonsense for "small"
    Then the model got 2 requests for "small"
    Then a request for "small" contained "soot"
    Then no request for "small" contained "water"
    Then request 1 for "small" contained "soot"
    Then the model had a peak of 1 request in flight
    Then the model had at most 2 requests in flight
    Then the validator "small" held
