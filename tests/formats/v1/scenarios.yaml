- id: lamp
  group: direct
  setup: {light.desk_lamp: off}
  message: Turn on the desk lamp
  expect: {light.desk_lamp: on}
