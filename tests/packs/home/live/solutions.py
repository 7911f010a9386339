"""A right answer to each bundled scenario, by its id."""

import json
import re

from tests.packs.home.assistant.scripted import acts_on, call, code, counting, schedule, when
from tests.support.mock import chat

STATES = "homeassistant/state_changes"


def on(entity_id, **data):
    return call("turn_on", entity_id, **data)


def off(entity_id):
    return call("turn_off", entity_id)


COMMANDS = {
    "lamp-on": [on("light.desk_lamp")],
    "one-of-two-off": [off("light.bedside_lamp")],
    "light-by-room": [on("light.tradfri_bulb_e27_ww_806lm")],
    "dim": [on("light.dining_pendant", brightness_pct=35)],
    "colour": [on("light.floor_lamp", color_name="blue")],
    "plug-and-not-its-led": [on("switch.coffee_machine")],
    "fan-speed": [call("set_percentage", "fan.bedroom_fan", percentage=40)],
    "thermostat": [call("set_temperature", "climate.living_room", temperature=21.5)],
    "blinds-part-way": [call("set_cover_position", "cover.living_room_blinds", position=60)],
    "volume": [call("volume_set", "media_player.kitchen_speaker", volume_level=0.55)],
    "pause": [call("media_pause", "media_player.living_room_tv")],
    "vacuum-home": [call("return_to_base", "vacuum.s7_maxv")],
    "two-things": [off("light.hallway"), on("switch.towel_warmer")],
    "a-rooms-lights": [off("light.bedroom_ceiling"), off("light.bedside_lamp")],
    "hint": [on("light.garage")],
    "lock": [call("lock", "lock.back_door")],
    "unlock": [call("unlock", "lock.front_door")],
    "arm": [call("alarm_arm_away", "alarm_control_panel.house")],
    "after-a-wait": [off("light.kitchen")],
    "for-a-while": [on("switch.sprinkler")],
}
QUESTIONS = {"which-rooms": "list_areas", "automation": "create_automation"}

_LEFT_OPEN = f"""
import time

async def setup(agent):
    async def heard(p):
        if p["entity_id"] == "binary_sensor.patio_door":
            agent.state["since"] = time.time() if p["new_state"]["state"] == "on" else None
    agent.subscribe("{STATES}", heard)

async def process(agent):
    if agent.state.get("since") and time.time() - agent.state["since"] >= 5:
        agent.state["since"] = None
        await agent.publish("plan/go", {{}})
"""
_MEAN = f"""
async def setup(agent):
    async def heard(p):
        if p["entity_id"] == "sensor.house_power":
            last = agent.state["last"] = [*agent.state.get("last", []), float(p["new_state"]["state"])][-3:]
            if len(last) == 3 and sum(last) / 3 > 3000:
                await agent.publish("plan/go", {{}})
    agent.subscribe("{STATES}", heard)
"""
_RELAY = """
async def setup(agent):
    async def heard(p):
        if p["level"] < 20:
            await agent.publish("garden/tank_low", {"level": p["level"]})
    agent.subscribe("garden/tank", heard)
"""
_OPENS = 'p["entity_id"] == "binary_sensor.front_door_contact" and p["new_state"]["state"] == "on"'
_DARK = [{"entity_id": "sun.sun", "operator": "eq", "value": "below_horizon"}]

PLANS = {
    "again-and-again": [schedule("t", type="interval", seconds=5), acts_on("t", off("light.garage"))],
    "motion": [when("binary_sensor.hallway_motion", "on", on("light.hallway"))],
    "on-closing": [when("binary_sensor.patio_door", "off", off("light.porch"))],
    "two-actions": [
        when(
            "binary_sensor.laundry_leak",
            "on",
            off("switch.dehumidifier"),
            on("light.desk_lamp", color_name="red"),
        )
    ],
    "threshold": [when("sensor.bathroom_humidity", {"gt": 70}, on("fan.bathroom_extractor"))],
    "with-a-condition": [
        when("binary_sensor.living_room_motion", "on", on("light.floor_lamp"), conditions=_DARK)
    ],
    "following-a-device": [when("media_player.living_room_tv", "playing", on("light.tv_backlight"))],
    "both-ways": [
        when("binary_sensor.kitchen_window", "on", on("fan.bedroom_fan"), name="opens"),
        when("binary_sensor.kitchen_window", "off", off("fan.bedroom_fan"), name="closes"),
    ],
    "automation": [when("binary_sensor.hallway_motion", "on", on("light.night_light"))],
    "third-time": [code(counting(STATES, 3, _OPENS)), acts_on("plan/go", on("light.porch"))],
    "left-open": [code(_LEFT_OPEN) | {"poll_interval": 1}, acts_on("plan/go", off("climate.living_room"))],
    "mean-of-three": [code(_MEAN), acts_on("plan/go", off("switch.towel_warmer"))],
    "relay-a-warning": [code(_RELAY)],
    "heartbeat": [schedule("house/heartbeat", type="interval", seconds=3)],
    "changed-my-mind": [when("binary_sensor.kitchen_window", "on", on("light.kitchen"))],
}


def _daily(asked):
    at = re.search(r"\d\d:\d\d", asked.prompt)[0]
    return [schedule("t", type="daily", at=at), acts_on("t", call("open_cover", "cover.bedroom_curtains"))]


def answer(scenario, site, asked):

    if site == "intent":
        second = scenario.sites[1]
        return chat({"actuator": "ACTUATE", "ha_action": "HA", "planner": "PIPELINE"}[second])
    if site == "ha_action":
        return chat(QUESTIONS.get(scenario.id, "other"))
    found = COMMANDS if site == "actuator" else PLANS
    return chat(json.dumps(_daily(asked) if scenario.id == "every-day" else found.get(scenario.id, [])))
