# Model-written answers that are nearly right or nearly wrong, each in a way that its scenario must tell.
- case: codegen-subscribe-002
  right: false
  answer: |
    async def setup(agent):
        async def cb(p):
            if p.get("moisture") and p["moisture"] < 20: await agent.publish("greenhouse/valve", {"open": True})
        agent.subscribe("greenhouse/soil", cb)
- case: codegen-publish-008
  right: false
  answer: |
    import datetime, asyncio
    D = datetime.date.today().isoformat()
    async def process(agent):
        for t in ("lobby/sign", "canteen/sign"): await agent.publish(t, {"date": D})
        await asyncio.sleep(59)
- case: codegen-window-005
  right: false
  answer: |
    async def setup(agent):
        w = agent.window("kiln/temp", 90)
        async def cb(p):
            if p["temp"] - w.min("temp") >= 50: await agent.alert("Kiln is heating fast")
        agent.subscribe("kiln/temp", cb)
- case: codegen-schema-002
  right: false
  answer: |
    async def setup(agent):
        async def cb(p):
            ok = isinstance(p.get("sku"), str) and p["sku"] and isinstance(p.get("qty"), (int, float)) and p["qty"] > 0
            await agent.publish("orders/valid" if ok else "orders/rejected", p)
        agent.subscribe("orders/new", cb)
- case: planner-trigger-001
  right: false
  answer:
  - name: agent_0
    description: d
    type: ha_actuator
    mqtt_topics: [homeassistant/state_changes]
    actions:
    - domain: light
      service: toggle
      entity_id: light.hallway
      service_data: {}
    detection_filter: {entity_id: binary_sensor.hallway_motion, new_state.state: 'on'}
- case: planner-trigger-001
  right: false
  answer:
  - name: agent_0
    description: d
    type: ha_actuator
    mqtt_topics: [homeassistant/state_changes]
    actions:
    - domain: light
      service: turn_on
      entity_id: light.hallway
      service_data: {}
    conditions:
    - {entity_id: binary_sensor.hallway_motion, operator: eq, value: 'on'}
- case: planner-trigger-012
  right: true
  answer:
  - name: agent_0
    description: d
    type: ha_actuator
    mqtt_topics: [homeassistant/state_changes]
    actions:
    - domain: light
      service: turn_on
      entity_id: light.car_park_floodlight
      service_data: {}
    detection_filter: {entity_id: sun.sun, new_state.state: below_horizon, old_state.state: above_horizon}
    cooldown_seconds: 3600
  - name: Agent 1
    description: d
    type: ha_actuator
    mqtt_topics: [homeassistant/state_changes]
    actions:
    - domain: light
      service: turn_off
      entity_id: light.car_park_floodlight
      service_data: {}
    detection_filter: {entity_id: sun.sun, new_state.state: above_horizon, old_state.state: below_horizon}
    cooldown_seconds: 3600
- case: planner-threshold-003
  right: false
  answer:
  - name: agent_0
    description: d
    type: ha_actuator
    mqtt_topics: [homeassistant/state_changes]
    actions:
    - domain: fan
      service: turn_on
      entity_id: fan.bedroom_fan
      service_data: {}
    detection_filter:
      entity_id: sensor.bedroom_temperature
      new_state.state: {gte: 26}
- case: planner-schedule-001
  right: false
  answer:
  - name: agent_0
    description: d
    type: scheduled
    publish_topic: a/b
    schedule: {type: cron, expr: 40 6 * * 1-5}
  - name: Agent 1
    description: d
    type: ha_actuator
    mqtt_topics: [a/b]
    actions:
    - domain: switch
      service: turn_on
      entity_id: switch.coffee_machine
      service_data: {}
- case: planner-delay-001
  right: false
  answer:
  - name: agent_0
    description: d
    type: dynamic
    code: |2

      import asyncio, time, datetime
      def num(s):
          try: return float((s or {}).get("state"))
          except (TypeError, ValueError): return None
      async def setup(agent):
          async def cb(p):
              if p.get("entity_id") != "binary_sensor.hallway_motion": return
              n, o = num(p.get("new_state")), num(p.get("old_state"))
              ns, os_ = p["new_state"]["state"], (p.get("old_state") or {}).get("state")
              s = agent.state
              if ns == "off":
                  await asyncio.sleep(600)
                  await agent.publish("x/off", {})
          agent.subscribe("homeassistant/state_changes", cb)
  - name: Agent 1
    description: d
    type: ha_actuator
    mqtt_topics: [x/off]
    actions:
    - domain: light
      service: turn_off
      entity_id: light.hallway
      service_data: {}
    conditions:
    - {entity_id: binary_sensor.hallway_motion, operator: eq, value: 'off'}
