Feature: Troubles by hand

  Scenario Outline: The toll is taken once
    Given biller runs 2 instances
    When <trouble>
    And one signal is sent
    And one signal is sent
    Then the fleet ends as it would have without the trouble

    Examples:
      | trouble                                                                          |
      | input 1 of biller on "car.left" comes a second time, at once                     |
      | input 1 of biller on "car.entered" comes after its input 1 on "car.left"         |
      | input 1 of biller on "car.entered" comes together with its input 1 on "car.left" |
      | input 1 of biller on "car.left" and all after it wait for 2s                     |
      | biller is restarted before its input 2 on "car.left"                             |
      | biller crashes after commit 1 for its input 1 on "car.left"                      |
      | what the next 2 signals bring biller on "car.left" comes at once                 |
      | the next 2 signals are sent at once                                              |
      | the broker of biller is away for 3s                                              |
      | biller-1 is held up at its query 1                                               |
      | message 1 that biller-1 would get from its queue group goes to another           |
      | the fleet is left alone for 1m                                                   |

  Scenario: A start in an outage, and a burst with one input lost
    Given the fleet runs without biller
    When biller is started while its broker is away for 3s
    And input 2 of biller on "car.left" is lost
    And the usual signal is sent 3 times in a row
    Then the stored records are exactly entered x3, left x2
