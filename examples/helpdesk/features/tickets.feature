@ci
Feature: Every ticket reaches the workers that this machine has

  Rule: The leader delegates to whichever workers are available

    Scenario: Two workers each take the ticket
      Given at least 2 workers are available
      When one signal is sent
      Then the model got 1 request for "triage-model"
      And the model got 2 requests for "You research"
      And a request for "local-model" contained "The ticket is urgent"
      And the query "results" returns
        | kind       | text                                    |
        | assignment | urgent                                  |
        | finding    | The second charge is a duplicate.       |
        | draft      | We are sorry and will refund you today. |
      And the trace matches the golden "one-ticket"
      And the fleet is saved as the checkpoint "latest"

    Scenario: One worker carries on when the other is killed
      Given at least 2 workers are available
      When first is killed
      And one signal is sent
      Then the stored records are exactly assignment, second

    Scenario: A machine without the local model still researches
      Given exactly 1 workers is available
      When one signal is sent
      Then the stored records are exactly assignment, first

  Rule: A ticket is assigned whatever the triage model does

    Background:
      Given the surviving workers are everything except researcher, writer

    Scenario: A rate limit costs one retry
      Given the model fails for "triage-model" with status 429
      And the model replies to "triage-model" with "routine"
      When one signal is sent
      Then the model got 2 requests for "triage-model"
      And the query "results" returns
        | kind       | text    |
        | assignment | routine |

    Scenario Outline: The ticket goes unrated when the model <trouble>
      Given the model <trouble>
      When one signal is sent
      Then the model got <n> requests for "triage-model"
      And the query "results" returns
        | kind       | text    |
        | assignment | unrated |

      Examples:
        | trouble                                  | n |
        | fails for "triage-model" with status 503 | 2 |
        | answers nonsense for "triage-model"      | 1 |

  Rule: The researcher knows a customer's history

    Scenario: A customer comes back
      Given the fleet starts from the checkpoint "one-ticket"
      And the surviving workers are everything except writer
      When one signal is sent
      Then request 2 for "You research" contained "tickets so far: 2"
      And the stored records are exactly assignment, finding
