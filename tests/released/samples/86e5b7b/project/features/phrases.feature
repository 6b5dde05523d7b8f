Feature: Every phrase that runs in-process

  Scenario: What the bus and the database show
    Given sensor runs 2 instances
    And the agents run on one host
    When the surviving detectors each report on one signal
    Then the DB has exactly 1 entity
    And the entity evidence types are exactly smoke.found
    And the entity has 2 pieces of evidence from 2 sensors
    And the entity has 2 pieces of evidence
    And the entity has at least 1 smoky evidence type
    And the entity room is "room-07"
    And the stored records are exactly sample x2, smoke.found x2
    And the published messages are exactly:
      """
      sample x2, smoke.found x2,
      alarm
      """
    And every stored record traces back to its signal
    And the query "rooms" returns
      | room    |
      | room-07 |

  @own-step
  Scenario: A step of the project's own
    When one signal is sent
    Then the alarm names the room "room-07"

  Scenario: An agent that is down
    Given the surviving detectors are everything except smoke
    When one signal is sent
    Then the DB has exactly 0 entities
    And the stored records are exactly sample, smoke.found except smoke.found

  Scenario: Instances on several hosts, and a named signal
    Given sensor runs 1 instance on each of 2 hosts
    When the signal "clean" is sent
    Then the published messages are exactly sample plus sample

  Scenario: Stopping, killing and starting
    When smoke is stopped
    And smoke is started
    And smoke-1 is killed
    And one signal is sent
    Then the stored records are exactly sample

  Scenario: A host that is cut off
    Given the agents run on sensor, panel / smoke
    When the host of smoke is cut off
    And one signal is sent
    And the host of smoke is reconnected
    And one signal is sent
    Then the stored records are exactly sample x2, smoke.found

  Scenario: Messages that are tampered with
    Given the agents run on a host each
    When messages from smoke are dropped
    And one signal is sent
    Then the DB has exactly 0 entities
    When all faults are healed
    And messages from smoke are duplicated
    And one signal is sent
    Then the entity has 2 pieces of evidence
    When all faults are healed
    And messages from smoke are delayed by 250ms
    And messages from sensor are reordered
    And one signal is sent
    Then the DB has exactly 2 entities
    When all faults are healed
    And messages from smoke are corrupted
    And one signal is sent
    Then the DB has exactly 2 entities
    And the fleet recovers

  Scenario: Agents and brokers that are struck
    When smoke receives the error "out of order"
    And smoke receives a malformed message
    And the broker of smoke is restarted
    And smoke is paused
    And one signal is sent
    Then the DB has exactly 0 entities
    When smoke is resumed
    Then the DB has exactly 1 entity
    When smoke is stopped while handling a signal
    And smoke is started
    And smoke is killed while handling a signal
    Then the fleet recovers

  Scenario: Chaos
    When chaos of intensity 1 strikes
    Then the fleet recovers

  Scenario: Validators and availability
    Given at least 1 detectors are available
    And the validator "no-duplicates" rides along
    And the validator "latency" rides along
      | max | hop |
      | 3s  | 2s  |
    When one signal is sent
    Then the stored records are exactly sample, first

  Scenario: A path for one detector
    Given exactly 1 detectors are available
    When first is killed
    And one signal is sent
    Then the stored records are exactly sample

  @save
  Scenario: Saving
    When one signal is sent
    And the fleet is saved as the checkpoint "latest"
    Then the fleet is saved as the checkpoint "latest"

  @checkpoint
  Scenario: Restoring
    Given the fleet starts from the checkpoint "one-alarm"
    And the agents run on a host each
    When one signal is sent
    Then the DB has exactly 1 entity
    And the query "rooms" returns
      | room    |
      | room-07 |
      | room-07 |

  @golden
  Scenario: A recorded trace
    When one signal is sent
    Then the trace matches the golden "one-alarm"
