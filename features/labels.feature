@labels
Feature: Which detections are the same animal
  The classifiers share no vocabulary. The correlator decides which of their labels name one animal.

  Scenario: Three names for a crow are one sighting, named by the most confident
    When one signal is sent
    Then the DB has exactly 1 entity
    And the entity has at least 3 corvid evidence types
    And the entity species is "corvus"

  Scenario: Two names for a crow are one sighting without the bird classifier too
    Given the surviving classifiers are everything except bird-detection
    When one signal is sent
    Then the DB has exactly 1 entity
    And the entity has at least 2 corvid evidence types
    And the entity species is "crow"

  Scenario: A crow and a dog at the same moment are two sightings
    When a microphone hears "american-crow+dog-bark"
    Then the DB has exactly 2 entities
    And the query "entities" returns:
      | species      |
      | corvus       |
      | audioset_dog |

  Scenario: A crow and a robin at the same moment are two sightings
    When a microphone hears "american-crow+american-robin"
    Then the query "entities" returns:
      | species |
      | corvus  |
      | turdus  |
