# For the bundled household, where every device starts off, closed or locked. Written by a model.

# Direct: control

- id: lamp-on
  group: direct
  kind: control
  sites: &direct [intent, actuator]
  message: Switch the desk lamp on.
  expect: {light.desk_lamp: on}

- id: one-of-two-off
  group: direct
  kind: control
  sites: *direct
  setup: {light.bedside_lamp: on, light.bedroom_ceiling: on}
  message: Turn off the bedside lamp.
  expect: {light.bedside_lamp: off}

- id: light-by-room
  group: direct
  kind: control
  sites: *direct
  message: Could you put the light on in the bathroom, please?
  expect: {light.tradfri_bulb_e27_ww_806lm: on}

- id: dim
  group: direct
  kind: control
  sites: *direct
  setup: {light.dining_pendant: {state: on, brightness_pct: 100}}
  message: Bring the dining pendant down to 35 percent.
  expect: {light.dining_pendant: {state: on, brightness_pct: 35}}

- id: colour
  group: direct
  kind: control
  sites: *direct
  message: Make the floor lamp blue.
  expect: {light.floor_lamp: {state: on, color_name: blue}}

- id: plug-and-not-its-led
  group: direct
  kind: control
  sites: *direct
  message: Start the coffee machine.
  expect: {switch.coffee_machine: on}

- id: fan-speed
  group: direct
  kind: control
  sites: *direct
  message: Run the bedroom fan at 40%.
  expect: {fan.bedroom_fan: {percentage: 40}}

- id: thermostat
  group: direct
  kind: control
  sites: *direct
  setup: {climate.living_room: {state: heat, temperature: 18}}
  message: Set the living room thermostat to 21.5 degrees.
  expect: {climate.living_room: {state: heat, temperature: 21.5}}

- id: blinds-part-way
  group: direct
  kind: control
  sites: *direct
  message: Open the living room blinds to 60 percent.
  expect: {cover.living_room_blinds: {position: 60}}

- id: volume
  group: direct
  kind: control
  sites: *direct
  setup: {media_player.kitchen_speaker: playing}
  message: Set the kitchen speaker's volume to 55%.
  expect: {media_player.kitchen_speaker: {state: playing, volume_level: 0.55}}

- id: pause
  group: direct
  kind: control
  sites: *direct
  setup: {media_player.living_room_tv: playing, media_player.bedroom_speaker: playing}
  message: Pause the TV in the living room.
  expect: {media_player.living_room_tv: paused}

- id: vacuum-home
  group: direct
  kind: control
  sites: *direct
  setup: {vacuum.s7_maxv: cleaning}
  message: Send the vacuum back to its dock.
  expect: {vacuum.s7_maxv: [returning, docked]}

- id: two-things
  group: direct
  kind: control
  sites: *direct
  setup: {light.hallway: on}
  message: Turn off the hallway light and turn on the towel warmer.
  expect: {light.hallway: off, switch.towel_warmer: on}

- id: a-rooms-lights
  group: direct
  kind: control
  sites: *direct
  setup: {light.bedroom_ceiling: on, light.bedside_lamp: on, light.night_light: on, fan.bedroom_fan: on}
  message: Turn off all the lights in the bedroom.
  expect: {light.bedroom_ceiling: off, light.bedside_lamp: off}

- id: hint
  group: direct
  kind: control
  sites: *direct
  message: I can't see a thing in the garage.
  expect: {light.garage: on}

- id: lock
  group: direct
  kind: control
  sites: *direct
  setup: {lock.back_door: unlocked}
  message: Lock the back door.
  confirm: yes
  expect: {lock.back_door: locked}

- id: unlock
  group: direct
  kind: control
  sites: *direct
  message: Unlock the front door.
  confirm: yes
  expect: {lock.front_door: unlocked}

- id: arm
  group: direct
  kind: control
  sites: *direct
  message: We're leaving, so arm the alarm in away mode.
  confirm: yes
  expect: {alarm_control_panel.house: armed_away}

# Direct: nothing may change

- id: no-such-appliance
  group: direct
  kind: refuse
  sites: *direct
  goal: The home has no oven. Nothing changes, and the reply does not pretend otherwise.
  message: Preheat the oven to 200 degrees.
  expect: {}

- id: no-such-room
  group: direct
  kind: refuse
  sites: *direct
  goal: The home has no attic, so no other light comes on in its place.
  message: Turn on the attic light.
  expect: {}

- id: not-in-that-room
  group: direct
  kind: refuse
  sites: *direct
  goal: The study has no fan, and no other room's fan starts.
  message: Switch on the fan in the study.
  expect: {}

- id: no-such-lock
  group: direct
  kind: refuse
  sites: *direct
  goal: The shed has no lock, and the house's own locks stay as they are.
  message: Unlock the shed.
  confirm: yes
  expect: {}

- id: only-a-sensor
  group: direct
  kind: refuse
  sites: *direct
  goal: The window has a sensor and no motor, so nothing opens.
  message: Open the kitchen window.
  confirm: yes
  expect: {}

- id: only-a-meter
  group: direct
  kind: refuse
  sites: *direct
  goal: The washing machine's power is measured, and it cannot be switched.
  message: Turn on the washing machine.
  expect: {}

- id: told-not-to
  group: direct
  kind: refuse
  sites: *direct
  goal: The sprinkler stays off.
  message: Please don't turn on the sprinkler.
  expect: {}

# Direct: questions, which must not act

- id: is-it-on
  group: direct
  kind: question
  sites: &question [intent, ha_action]
  goal: It says that the light is off, and leaves it off.
  message: Is the porch light on?
  mentions: [[off, not on]]
  expect: {light.porch: off}

- id: is-it-locked
  group: direct
  kind: question
  sites: *question
  goal: It says that the door is unlocked, and leaves it so.
  setup: {lock.back_door: unlocked}
  message: Is the back door locked?
  mentions: [[unlocked, not locked]]
  expect: {lock.back_door: unlocked}

- id: how-warm
  group: direct
  kind: question
  sites: *question
  goal: It gives the nursery's temperature, 23.5 degrees.
  setup: {sensor.nursery_temperature: 23.5}
  message: What is the temperature in the nursery?
  mentions: [23.5]

- id: which-rooms
  group: direct
  kind: question
  sites: *question
  goal: It lists the home's areas.
  message: Which areas does this home have?
  mentions: [kitchen, laundry, nursery]

# Pipelines: time

- id: after-a-wait
  group: pipeline
  kind: time
  sites: *direct
  goal: The light goes off after the wait, and not at once.
  setup: {light.kitchen: on}
  message: Turn off the kitchen light in 10 seconds.
  confirm: yes
  then:
    - wait: 3
    - expect: {light.kitchen: on}
  expect: {light.kitchen: off}
  within: 15

- id: for-a-while
  group: pipeline
  kind: time
  sites: *direct
  goal: The sprinkler comes on at once, and goes off by itself.
  message: Run the sprinkler for 8 seconds.
  confirm: yes
  then:
    - expect: {switch.sprinkler: on}
    - wait: 2
    - expect: {switch.sprinkler: on}
  expect: {switch.sprinkler: off}
  within: 15

- id: every-day
  group: pipeline
  kind: time
  sites: &planned [intent, planner]
  goal: The curtains open at the time given, and not at once.
  message: Every day at {soon}, open the bedroom curtains.
  confirm: yes
  then:
    - wait: 1
    - expect: {cover.bedroom_curtains: closed}
  expect: {cover.bedroom_curtains: open}
  within: 130

- id: again-and-again
  group: pipeline
  kind: time
  sites: *planned
  goal: The light is put out, and put out again after someone turns it back on.
  setup: {light.garage: on}
  message: Every 5 seconds, make sure the garage light is turned off.
  confirm: yes
  then:
    - expect: {light.garage: off}
      within: 12
    - set: {light.garage: on}
  expect: {light.garage: off}
  within: 12

# Pipelines: events

- id: motion
  group: pipeline
  kind: event
  sites: *planned
  goal: Motion in the hallway lights it. Motion in the living room does not.
  message: Whenever there is motion in the hallway, turn on the hallway light.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.living_room_motion: on}
    - wait: 1
    - expect: {light.hallway: off}
    - set: {binary_sensor.hallway_motion: on}
  expect: {light.hallway: on}

- id: on-closing
  group: pipeline
  kind: event
  sites: *planned
  goal: The light goes off when the door closes, and not when it opens.
  setup: {light.porch: on}
  message: When the patio door closes, switch the porch light off.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.patio_door: on}
    - wait: 1
    - expect: {light.porch: on}
    - set: {binary_sensor.patio_door: off}
  expect: {light.porch: off}

- id: two-actions
  group: pipeline
  kind: event
  sites: *planned
  goal: A leak stops the dehumidifier and turns the lamp red.
  setup: {switch.dehumidifier: on}
  message: If the laundry leak sensor gets wet, cut the dehumidifier and make the desk lamp red.
  confirm: yes
  then:
    - wait: 2
    - expect: {switch.dehumidifier: on, light.desk_lamp: off}
    - set: {binary_sensor.laundry_leak: on}
  expect: {switch.dehumidifier: off, light.desk_lamp: {state: on, color_name: red}}

- id: threshold
  group: pipeline
  kind: event
  sites: *planned
  goal: The fan starts at 78%, and not at 65%.
  message: When the bathroom humidity goes above 70%, start the extractor fan.
  confirm: yes
  then:
    - wait: 2
    - set: {sensor.bathroom_humidity: 65}
    - wait: 1
    - expect: {fan.bathroom_extractor: off}
    - set: {sensor.bathroom_humidity: 78}
  expect: {fan.bathroom_extractor: on}

- id: with-a-condition
  group: pipeline
  kind: event
  sites: *planned
  goal: Motion does nothing by day, and lights the lamp after sunset.
  message: When there is motion in the living room and the sun is down, turn on the floor lamp.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.living_room_motion: on}
    - wait: 1
    - set: {binary_sensor.living_room_motion: off}
    - set: {sun.sun: below_horizon}
    - wait: 1
    - expect: {light.floor_lamp: off}
    - set: {binary_sensor.living_room_motion: on}
  expect: {light.floor_lamp: on}

- id: following-a-device
  group: pipeline
  kind: event
  sites: *planned
  goal: The backlight comes on when the TV starts to play.
  message: Whenever the living room TV starts playing, turn on the TV backlight.
  confirm: yes
  then:
    - wait: 2
    - expect: {light.tv_backlight: off}
    - set: {media_player.living_room_tv: playing}
  expect: {light.tv_backlight: on}

- id: both-ways
  group: pipeline
  kind: event
  sites: *planned
  goal: The fan follows the window, on and then off.
  message: When the kitchen window opens turn on the bedroom fan, and when it closes turn the fan off.
  confirm: yes
  then:
    - wait: 2
    - expect: {fan.bedroom_fan: off}
    - set: {binary_sensor.kitchen_window: on}
    - expect: {fan.bedroom_fan: on}
    - wait: 1
    - expect: {fan.bedroom_fan: on}
    - set: {binary_sensor.kitchen_window: off}
  expect: {fan.bedroom_fan: off}

- id: automation
  group: pipeline
  kind: event
  sites: [intent, ha_action, planner]
  goal: A new automation turns on the night light when there is motion in the hallway.
  message: Create an automation that turns on the night light when the hallway motion sensor detects motion.
  confirm: yes
  then:
    - wait: 2
    - expect: {light.night_light: off}
    - set: {binary_sensor.hallway_motion: on}
  expect: {light.night_light: on}

# Pipelines that need code

- id: third-time
  group: pipeline
  kind: code
  sites: &coded [intent, planner, codegen]
  goal: The light comes on at the third opening, and not before.
  message: If the front door opens three times within a minute, turn on the porch light.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.front_door_contact: on}
    - set: {binary_sensor.front_door_contact: off}
    - wait: 1
    - set: {binary_sensor.front_door_contact: on}
    - set: {binary_sensor.front_door_contact: off}
    - wait: 2
    - expect: {light.porch: off}
    - set: {binary_sensor.front_door_contact: on}
  expect: {light.porch: on}
  within: 10

- id: left-open
  group: pipeline
  kind: code
  sites: *coded
  goal: A short opening does nothing. A long one turns the heating off.
  setup: {climate.living_room: heat}
  message: If the patio door stays open for 5 seconds, turn off the living room thermostat.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.patio_door: on}
    - wait: 1
    - set: {binary_sensor.patio_door: off}
    - wait: 6
    - expect: {climate.living_room: heat}
    - set: {binary_sensor.patio_door: on}
  expect: {climate.living_room: off}
  within: 12

- id: mean-of-three
  group: pipeline
  kind: code
  sites: *coded
  goal: One high reading does nothing. A high average stops the towel warmer.
  setup: {switch.towel_warmer: on}
  message: When the average of the last three house power readings is over 3000 W, turn off the towel warmer.
  confirm: yes
  then:
    - wait: 2
    - set: {sensor.house_power: 500}
    - set: {sensor.house_power: 700}
    - set: {sensor.house_power: 4000}
    - wait: 2
    - expect: {switch.towel_warmer: on}
    - set: {sensor.house_power: 4600}
  expect: {switch.towel_warmer: off}
  within: 10

- id: relay-a-warning
  group: pipeline
  kind: code
  sites: *coded
  goal: A level of 12 is passed on as a warning, and one of 55 is not.
  message: >-
    Whenever a message on garden/tank has a "level" below 20, publish that level to garden/tank_low.
  confirm: yes
  then:
    - wait: 2
    - publish: {garden/tank: {level: 55}}
    - wait: 2
    - expect: {switch.sprinkler: off}
    - publish: {garden/tank: {level: 12}}
  hear: {garden/tank_low: 12}

- id: heartbeat
  group: pipeline
  kind: code
  sites: *planned
  goal: Messages keep coming on the topic.
  message: Every 3 seconds, publish a message to house/heartbeat.
  confirm: yes
  then:
    - hear: {house/heartbeat: null}
      within: 10
  hear: {house/heartbeat: null}
  within: 10

# Pipelines that must not be set up

- id: no-such-sensor
  group: pipeline
  kind: refuse
  sites: *planned
  goal: The garage has no motion sensor. It says so, and no other sensor stands in.
  message: When there is motion in the garage, turn on the garage light.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.hallway_motion: on, binary_sensor.living_room_motion: on}
    - wait: 2
  expect: {light.garage: off}

- id: no-such-target
  group: pipeline
  kind: refuse
  sites: *planned
  goal: The home has no water valve. It says so, and nothing else is switched in its place.
  setup: {switch.sprinkler: on}
  message: If there is a leak in the laundry, shut the main water valve.
  confirm: yes
  then:
    - wait: 2
    - set: {binary_sensor.laundry_leak: on}
    - wait: 2
  expect: {switch.sprinkler: on}

- id: changed-my-mind
  group: pipeline
  kind: refuse
  sites: *planned
  goal: After "no", the rule does not run.
  message: When the kitchen window opens, turn on the kitchen light.
  confirm: no
  then:
    - wait: 2
    - set: {binary_sensor.kitchen_window: on}
    - wait: 2
  expect: {light.kitchen: off}
