Feature: How the aviary behaves under faults, with validators watching

  Scenario: A healthy fleet gives no validator cause to complain
    Given the validator "no-duplicates" rides along
    And the validator "no-errors-logged" rides along
    And the validator "state" rides along
    And the validator "outage" rides along
    And the validator "latency" rides along
    When one signal is sent
    Then the DB has exactly 1 entity

  Scenario: A classifier that answers after the window makes a second sighting
    When messages from crow-detection are delayed by 2s
    And one signal is sent
    Then the DB has exactly 2 entities
    And the fleet recovers

  @chaos
  Scenario: The fleet recovers from several faults at once
    Given the agents run on a host each
    When chaos of intensity 5 strikes
    Then the fleet recovers
