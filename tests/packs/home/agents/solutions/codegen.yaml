# For each case: a correct answer, an edit that makes it wrong, and for some a second correct answer.
codegen-subscribe-001:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["moisture"] < 20:
                await agent.publish("greenhouse/valve", {"open": True})
        agent.subscribe("greenhouse/soil", on_message)
  mutation: [< 20, <= 20]
  alternative: |
    import json
    import time
    async def setup(agent):
        while True:
            reading = await agent.mqtt_get("greenhouse/soil", timeout=3600)
            if reading and not reading["moisture"] >= 20:
                await agent.publish("greenhouse/valve", json.dumps({"open": True, "ts": time.time()}))
codegen-subscribe-002:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["moisture"] < 20:
                await agent.publish("greenhouse/valve", {"open": True})
        agent.subscribe("greenhouse/soil", on_message)
  mutation: [< 20, <= 20]
codegen-subscribe-003:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["entity_id"] == "binary_sensor.cellar_flood" and p["new_state"]["state"] == "on":
                await agent.alert("Water in the cellar")
        agent.subscribe("homeassistant/state_changes", on_message)
  mutation: ['["new_state"]', '["old_state"]']
codegen-subscribe-004:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["label"] == "person" and p["score"] >= 0.8:
                await agent.publish("porch/visitors", p)
        agent.subscribe("porch/camera", on_message)
  mutation: [' and ', ' or ']
  alternative: |
    from functools import partial
    async def check(a, message):
        if message.get("label") != "person" or message.get("score", 0) < 0.8:
            return
        await a.publish("porch/visitors", dict(message))
    async def setup(a):
        a.subscribe(topic="porch/camera", callback=partial(check, a))
codegen-subscribe-005:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["fault"]:
                await agent.alert("The north lift has a fault")
        agent.subscribe("lift/north", on_message)
        async def on_other(p):
            if p["fault"]:
                await agent.alert("The south lift has a fault")
        agent.subscribe("lift/south", on_other)
  mutation: [The south, The north]
  alternative: |
    async def setup(agent):
        for side, topic in (("north", "lift/north"), ("south", "lift/south")):
            async def on(p, side=side):
                if p.get("fault") is True:
                    await agent.alert(f"Fault: {side.title()}", severity="critical")
            agent.subscribe(topic, on)
codegen-subscribe-006:
  reference: |
    async def setup(agent):
        async def on_message(p):
            await agent.log(f"Swipe by {p['holder']}")
        agent.subscribe("door/badge", on_message)
  mutation: [await agent.log, agent.log]
codegen-subscribe-007:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["celsius"] > -15:
                await agent.publish("kitchen/thawing", {"id": p["id"]})
        agent.subscribe("freezers/+/temp", on_message)
  mutation: ['> -15', < -15]
codegen-subscribe-008:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["entity_id"].startswith("lock."):
                await agent.publish("audit/locks", {"lock": p["entity_id"], "state": p["new_state"]["state"]})
        agent.subscribe("homeassistant/state_changes", on_message)
  mutation: ['p["entity_id"].startswith("lock.")', '"lock" in p["entity_id"]']
codegen-subscribe-009:
  reference: |
    async def setup(agent):
        async def on_message(p):
            value = p["new_state"]["state"]
            if p["entity_id"] == "sensor.boiler_pressure" and value != "unavailable" and float(value) > 2.5:
                await agent.alert(f"Boiler pressure is {value}")
        agent.subscribe("homeassistant/state_changes", on_message)
  mutation: [float(value) > 2.5, value > "2.5"]
codegen-publish-001:
  reference: |
    import asyncio
    async def setup(agent):
        while True:
            await agent.publish("shed/heartbeat", {"alive": True})
            await asyncio.sleep(30)
  mutation: [sleep(30), sleep(3)]
  alternative: |
    import time
    async def process(agent):
        now = time.time()
        if now - agent.state.get("last", 0) > 30:
            agent.state["last"] = now
            await agent.publish("shed/heartbeat", {"alive": True})
codegen-publish-002:
  reference: |
    import asyncio
    async def setup(agent):
        while True:
            await agent.publish("shed/heartbeat", {"alive": True})
            await asyncio.sleep(30)
  mutation: [sleep(30), sleep(3)]
  alternative: |
    async def process(agent):
        agent.state["ticks"] = agent.state.get("ticks", 0) + 1
        if agent.state["ticks"] % 30 == 0:
            await agent.publish("shed/heartbeat", {"alive": True})
codegen-publish-003:
  reference: |
    import asyncio
    import random
    async def setup(agent):
        while True:
            await agent.publish("test/light", {"lux": random.randint(200, 800)})
            await asyncio.sleep(10)
  mutation: ['200, 800', '0, 800']
codegen-publish-004:
  reference: |
    async def setup(agent):
        await agent.publish("pump/status", {"status": "online", "version": 3})
  mutation: [def setup, def process]
  alternative: |
    async def process(agent):
        if not agent.state.get("sent"):
            agent.state["sent"] = True
            await agent.publish("pump/status", dict(status="online", version=3))
codegen-publish-005:
  reference: |
    import asyncio
    async def setup(agent):
        for seq in range(1, 5):
            await agent.publish("line/ticks", {"seq": seq})
            await asyncio.sleep(20)
  mutation: ['1, 5', '1, 6']
codegen-publish-006:
  reference: |
    from datetime import datetime
    async def process(agent):
        now = datetime.now()
        if (now.hour, now.minute) == (6, 45) and agent.state.get("day") != now.date():
            agent.state["day"] = now.date()
            await agent.publish("bedroom/alarm", {"wake": True})
  mutation: ['agent.state["day"] = now.date()', pass]
  alternative: |
    import asyncio
    from datetime import datetime, timedelta
    async def setup(agent):
        async def daily():
            while True:
                now = datetime.now()
                due = now.replace(hour=6, minute=45, second=0, microsecond=0)
                if due <= now:
                    due += timedelta(days=1)
                await asyncio.sleep((due - now).total_seconds())
                await agent.publish("bedroom/alarm", {"wake": True})
        agent.state["job"] = asyncio.create_task(daily())
codegen-publish-007:
  reference: |
    import asyncio
    async def setup(agent):
        lit = False
        while True:
            lit = not lit
            await agent.publish("mast/beacon", {"on": lit})
            await asyncio.sleep(15)
  mutation: [lit = False, lit = True]
codegen-publish-008:
  reference: |
    import asyncio
    from datetime import datetime
    async def setup(agent):
        while True:
            for topic in ("lobby/sign", "canteen/sign"):
                await agent.publish(topic, {"date": datetime.now().strftime("%Y-%m-%d")})
            await asyncio.sleep(60)
  mutation: ['%m-%d', '%d-%m']
  alternative: |
    import asyncio
    import time
    async def process(agent):
        for topic in ("lobby/sign", "canteen/sign"):
            await agent.publish(topic, {"date": time.strftime("%F")})
        await asyncio.sleep(60)
codegen-publish-009:
  reference: |
    import asyncio
    async def setup(agent):
        await asyncio.sleep(90)
        await agent.publish("hall/projector", {"input": "hdmi2"})
  mutation: [await asyncio.sleep, asyncio.sleep]
  alternative: |
    import asyncio
    async def setup(agent):
        asyncio.get_running_loop().call_later(90, lambda: asyncio.ensure_future(agent.publish("hall/projector", {"input": "hdmi2"})))
codegen-task-001:
  reference: |
    async def handle_task(agent, payload):
        return {"fahrenheit": payload["celsius"] * 9 / 5 + 32}
  mutation: [/ 5, // 5]
  alternative: |
    async def handle_task(agent, payload):
        return dict(fahrenheit=round(1.8 * float(payload.get("celsius", 0)) + 32, 2), ok=True)
codegen-task-002:
  reference: |
    async def handle_task(agent, payload):
        return {"words": len(payload["text"].split())}
  mutation: [split(), split(" ")]
codegen-task-003:
  reference: |
    async def handle_task(agent, payload):
        op, a, b = payload["op"], payload["a"], payload["b"]
        if op == "add":
            return {"result": a + b}
        if op == "mul":
            return {"result": a * b}
        if op == "div" and b != 0:
            return {"result": a / b}
        return {"error": "invalid"}
  mutation: [' and b != 0', '']
  alternative: |
    import operator
    OPS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv}
    async def handle_task(agent, payload):
        try:
            return {"result": OPS[payload["op"]](payload["a"], payload["b"])}
        except (KeyError, ZeroDivisionError):
            return {"error": "invalid"}
codegen-task-004:
  reference: |
    async def handle_task(agent, payload):
        await agent.publish("garden/water", {"zone": payload["zone"], "seconds": payload["minutes"] * 60})
        return {"ok": True}
  mutation: [await agent.publish, agent.publish]
codegen-task-005:
  reference: |
    import statistics
    async def handle_task(agent, payload):
        values = payload["readings"]
        return {"median": statistics.median(values) if values else None}
  mutation: [statistics.median, statistics.mean]
  alternative: |
    async def handle_task(agent, payload):
        v = sorted(payload["readings"])
        if not v:
            return {"median": None}
        return {"median": (v[len(v) // 2] + v[~(len(v) // 2)]) / 2}
codegen-task-006:
  reference: |
    async def setup(agent):
        async def on_message(p):
            agent.state["level"] = p["level"]
        agent.subscribe("tank/level", on_message)
    async def handle_task(agent, payload):
        return {"level": agent.state.get("level")}
  mutation: [.get("level"), .get("level") or None]
codegen-task-007:
  reference: |
    from datetime import datetime
    async def handle_task(agent, payload):
        return {"days": (datetime.fromisoformat(payload["date"]).date() - datetime.now().date()).days}
  mutation: [.date() - datetime.now().date(), ' - datetime.now()']
  alternative: |
    import datetime as dt
    async def handle_task(agent, payload):
        due = dt.datetime.strptime(payload["date"], "%Y-%m-%d").date()
        assert isinstance(due, dt.date)
        return {"days": (due - dt.date.today()).days}
codegen-task-008:
  reference: |
    import asyncio
    async def handle_task(agent, payload):
        async def ring():
            await asyncio.sleep(payload["seconds"])
            await agent.alert(f"Time is up: {payload['label']}")
        asyncio.create_task(ring())
        return {"started": True}
  mutation: [asyncio.create_task(ring()), await ring()]
  alternative: |
    import time
    async def handle_task(agent, payload):
        agent.state.setdefault("timers", []).append((time.monotonic() + payload["seconds"], payload["label"]))
        return {"started": True}
    async def process(agent):
        for timer in list(agent.state.get("timers", [])):
            if timer[0] <= time.monotonic():
                agent.state["timers"].remove(timer)
                await agent.alert(timer[1])
codegen-state-001:
  reference: |
    async def setup(agent):
        async def on_message(p):
            count = agent.recall("count", 0) + 1
            agent.persist("count", count)
            await agent.publish("gate/count", {"count": count})
        agent.subscribe("gate/opened", on_message)
  mutation: ['agent.persist("count", count)', pass]
  alternative: |
    async def setup(agent):
        agent.state["n"] = agent.recall("n") or 0
        async def on_message(p):
            agent.state["n"] += 1
            await agent.publish("gate/count", {"count": agent.state["n"]})
        agent.subscribe("gate/opened", on_message)
    async def cleanup(agent):
        agent.persist("n", agent.state["n"])
codegen-state-002:
  reference: |
    async def setup(agent):
        async def on_message(p):
            count = agent.recall("count", 0) + 1
            agent.persist("count", count)
            await agent.publish("gate/count", {"count": count})
        agent.subscribe("gate/opened", on_message)
  mutation: ['agent.persist("count", count)', pass]
codegen-state-003:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["kmh"] > agent.recall("record", -1):
                agent.persist("record", p["kmh"])
                await agent.publish("roof/record", {"record": p["kmh"]})
        agent.subscribe("roof/wind", on_message)
  mutation: ['] > ', '] >= ']
codegen-state-004:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["status"] != agent.state.get("last"):
                agent.state["last"] = p["status"]
                await agent.publish("printer/changes", p)
        agent.subscribe("printer/status", on_message)
  mutation: ['agent.state["last"] = p["status"]', 'agent.state.setdefault("last", p["status"])']
  alternative: |
    last = None
    async def setup(agent):
        async def on_message(p):
            global last
            changed, last = p["status"] != last, p["status"]
            if changed:
                await agent.publish("printer/changes", {"status": last})
        agent.subscribe("printer/status", on_message)
codegen-state-005:
  reference: |
    async def setup(agent):
        agent.state["heater"] = "off"
        async def on_message(p):
            wanted = "on" if p["temp"] < 4 else "off" if p["temp"] > 8 else agent.state["heater"]
            if wanted != agent.state["heater"]:
                agent.state["heater"] = wanted
                await agent.publish("coop/heater", {"heater": wanted})
        agent.subscribe("coop/temp", on_message)
  mutation: ['> 8', '> 4']
codegen-state-006:
  reference: |
    async def handle_task(agent, payload):
        items = set(agent.recall("items", []))
        if "add" in payload:
            items.add(payload["add"])
        else:
            items.discard(payload["remove"])
        agent.persist("items", sorted(items))
        return {"items": sorted(items)}
  mutation: [discard, remove]
codegen-state-007:
  reference: |
    async def setup(agent):
        async def on_message(p):
            agent.state["run"] = 0 if p["ok"] else agent.state.get("run", 0) + 1
            if agent.state["run"] == 3:
                await agent.alert("Three backups failed in a row")
        agent.subscribe("backup/result", on_message)
  mutation: [== 3, '>= 3']
codegen-state-008:
  reference: |
    async def setup(agent):
        async def on_message(p):
            total = agent.recall("litres", 0) + p["litres"]
            agent.persist("litres", total)
            await agent.publish("well/total", {"total": total})
        agent.subscribe("well/flow", on_message)
  mutation: [agent.recall, agent.state.get]
codegen-state-009:
  reference: |
    import time
    async def setup(agent):
        async def on_message(p):
            if time.time() - agent.state.get("last", 0) >= 120:
                agent.state["last"] = time.time()
                await agent.alert("Motion on the drive")
        agent.subscribe("drive/motion", on_message)
  mutation: ['>= 120', '>= 2']
  alternative: |
    import asyncio
    async def setup(agent):
        async def on_message(p):
            if not agent.state.get("quiet"):
                agent.state["quiet"] = True
                await agent.alert("Motion")
                await asyncio.sleep(120)
                agent.state["quiet"] = False
        agent.subscribe("drive/motion", on_message)
codegen-window-001:
  reference: |
    async def setup(agent):
        window = agent.window("lab/co2", 60)
        async def on_message(p):
            await agent.publish("lab/co2_mean", {"mean": window.mean("ppm")})
        agent.subscribe("lab/co2", on_message)
  mutation: ['"lab/co2", 60', '"lab/co2", 600']
  alternative: |
    import statistics
    from datetime import datetime, timedelta
    from collections import deque
    recent = deque()
    async def setup(agent):
        async def on_message(p):
            recent.append((datetime.now(), p["ppm"]))
            while datetime.now() - recent[0][0] > timedelta(seconds=60):
                recent.popleft()
            await agent.publish("lab/co2_mean", {"mean": statistics.fmean(v for _, v in recent)})
        agent.subscribe("lab/co2", on_message)
codegen-window-002:
  reference: |
    async def setup(agent):
        window = agent.window("vault/denied", 120)
        async def on_message(p):
            if window.count() >= 3:
                await agent.alert("Repeated wrong PINs")
        agent.subscribe("vault/denied", on_message)
  mutation: ['>= 3', '> 3']
  alternative: |
    async def setup(agent):
        async def on(p):
            if agent.window("vault/denied", seconds=120).event_count() > 2:
                await agent.alert("PIN")
        agent.subscribe("vault/denied", on)
        agent.window("vault/denied", seconds=120)
codegen-window-003:
  reference: |
    async def setup(agent):
        agent.window("hive/scale", 45)
    async def process(agent):
        window = agent.window("hive/scale", 45)
        if window.count():
            agent.state["armed"] = True
        elif agent.state.pop("armed", False):
            await agent.alert("The hive scale is silent")
  mutation: [state.pop, state.get]
  alternative: |
    import asyncio
    async def setup(agent):
        async def on_message(p):
            async def watchdog():
                await asyncio.sleep(45)
                await agent.alert("silent")
            if "timer" in agent.state:
                agent.state["timer"].cancel()
            agent.state["timer"] = asyncio.create_task(watchdog())
        agent.subscribe("hive/scale", on_message)
codegen-window-004:
  reference: |
    async def setup(agent):
        agent.window("solar/bus", 300)
    async def handle_task(agent, payload):
        window = agent.window("solar/bus", 300)
        return {"low": window.min("volts"), "high": window.max("volts")}
  mutation:
  - |-
    agent.window("solar/bus", 300)
    async
  - |-
    pass
    async
codegen-window-005:
  reference: |
    async def setup(agent):
        window = agent.window("kiln/temp", 90)
        async def on_message(p):
            if window.rising("temp", 50):
                await agent.alert("The kiln is heating too fast")
        agent.subscribe("kiln/temp", on_message)
  mutation: [rising, falling]
codegen-window-006:
  reference: |
    async def setup(agent):
        window = agent.window("bench/scale", 10)
        async def on_message(p):
            if window.count() >= 3 and window.stable("grams", 2):
                await agent.publish("bench/settled", {"grams": p["grams"]})
        agent.subscribe("bench/scale", on_message)
  mutation: ['window.count() >= 3 and ', '']
codegen-window-007:
  reference: |
    async def setup(agent):
        agent.state["w"] = agent.window("web/requests", 60)
    async def handle_task(agent, payload):
        return {"errors": agent.state["w"].event_count("status", 500), "total": agent.state["w"].count()}
  mutation: ['"status", 500', '"status"']
  alternative: |
    import time
    async def setup(agent):
        agent.seen = []
        async def on_message(p):
            agent.seen.append((time.time(), p["status"]))
        agent.subscribe("web/requests", on_message)
    async def handle_task(agent, payload):
        codes = [code for at, code in agent.seen if at > time.time() - 60]
        return {"errors": codes.count(500), "total": len(codes)}
codegen-window-008:
  reference: |
    import asyncio
    async def setup(agent):
        window = agent.window("street/noise", 100)
        while True:
            if window.count():
                await agent.publish("street/peak", {"peak": window.max("db")})
            await asyncio.sleep(60)
  mutation: [window.max, window.min]
  alternative: |
    import time
    async def process(agent):
        peak = agent.window("street/noise", 100).max("db")
        if time.monotonic() >= agent.state.get("due", 0):
            agent.state["due"] = time.monotonic() + 60
            if peak is not None:
                await agent.publish("street/peak", {"peak": peak})
codegen-oneshot-001:
  reference: |
    async def setup(agent):
        config = await agent.mqtt_get("site/config", 10)
        await agent.publish("site/banner", {"greeting": f"Welcome to {config['name']}"})
  mutation: [await agent.mqtt_get, agent.mqtt_get]
  alternative: |
    async def setup(agent):
        async def on_message(p):
            if not agent.state:
                agent.state["done"] = 1
                await agent.publish("site/banner", {"greeting": "Welcome to " + p["name"]})
        agent.subscribe("site/config", on_message)
codegen-oneshot-002:
  reference: |
    async def setup(agent):
        if await agent.mqtt_get("ups/hello", 20) is None:
            await agent.alert("The UPS did not say hello")
  mutation: ['"ups/hello", 20', '"ups/hello", 5']
  alternative: |
    import asyncio
    async def setup(agent):
        heard = asyncio.Event()
        async def on(p):
            heard.set()
        agent.subscribe("ups/hello", on)
        try:
            await asyncio.wait_for(heard.wait(), 20)
        except asyncio.TimeoutError:
            await agent.alert("no hello")
codegen-oneshot-003:
  reference: |
    async def handle_task(agent, payload):
        price = await agent.mqtt_get("grid/price", 5)
        return {"cost": payload["kwh"] * price["per_kwh"]}
  mutation: ['price = await agent.mqtt_get("grid/price", 5)', 'price = agent.state.setdefault("p", await agent.mqtt_get("grid/price",
      5))']
codegen-oneshot-004:
  reference: |
    async def handle_task(agent, payload):
        reading = await agent.mqtt_get(f"rooms/{payload['room']}/climate", 5)
        if reading is None:
            return {"error": "timeout"}
        return {"temp": reading["temp"]}
  mutation: [', 5)', ', 50)']
codegen-oneshot-005:
  reference: |
    async def setup(agent):
        inside = await agent.mqtt_get("air/inside", 5)
        outside = await agent.mqtt_get("air/outside", 5)
        await agent.publish("air/difference", {"difference": inside["celsius"] - outside["celsius"]})
  mutation: ['] - ', '] + ']
  alternative: |
    import asyncio
    async def setup(agent):
        a, b = await asyncio.gather(agent.mqtt_get("air/inside", timeout=2), agent.mqtt_get("air/outside", timeout=2))
        await agent.publish("air/difference", {"difference": a["celsius"] - b["celsius"]})
codegen-oneshot-006:
  reference: |
    async def setup(agent):
        async def on_message(p):
            mode = await agent.mqtt_get("house/mode", 5)
            if mode["mode"] == "away":
                await agent.alert("Someone rang")
            else:
                await agent.publish("hall/speaker", {"chime": True})
        agent.subscribe("door/bell", on_message)
  mutation: [== "away", '!= "home"']
codegen-oneshot-007:
  reference: |
    async def setup(agent):
        first = None
        while first is None:
            first = await agent.mqtt_get("race/finish", 60)
        await agent.publish("race/result", {"winner": first["lane"]})
  mutation: [while first, if first]
codegen-oneshot-008:
  reference: |
    async def setup(agent):
        settings = await agent.mqtt_get("crane/settings", 3)
        limit = settings["max_kg"] if settings else 500
        async def on_message(p):
            if p["kg"] > limit:
                await agent.alert("Overload")
        agent.subscribe("crane/load", on_message)
  mutation: ['settings["max_kg"] if settings else 500', '500']
codegen-cleanup-001:
  reference: |
    async def setup(agent):
        await agent.publish("kiosk/presence", {"online": True})
    async def cleanup(agent):
        await agent.publish("kiosk/presence", {"online": False})
  mutation: [def cleanup, def teardown]
codegen-cleanup-002:
  reference: |
    async def setup(agent):
        await agent.publish("kiosk/presence", {"online": True})
    async def cleanup(agent):
        await agent.publish("kiosk/presence", {"online": False})
  mutation: [def cleanup, def teardown]
codegen-cleanup-003:
  reference: |
    async def setup(agent):
        agent.state["ids"] = []
        async def on_message(p):
            agent.state["ids"].append(p["id"])
            if len(agent.state["ids"]) == 3:
                batch, agent.state["ids"] = agent.state["ids"], []
                await agent.publish("dock/batches", {"ids": batch})
        agent.subscribe("dock/scans", on_message)
    async def cleanup(agent):
        if agent.state["ids"]:
            await agent.publish("dock/batches", {"ids": agent.state["ids"]})
  mutation: ['if agent.state["ids"]:', 'if True:']
codegen-cleanup-004:
  reference: |
    async def setup(agent):
        agent.state["port"] = open_port()
    async def handle_task(agent, payload):
        return {"value": agent.state["port"].read()}
    async def cleanup(agent):
        agent.state["port"].close()
  mutation: [.close(), .close]
codegen-cleanup-005:
  reference: |
    async def setup(agent):
        async def on_message(p):
            agent.state["run"] = p["run"]
            await agent.publish("pond/pump", p)
        agent.subscribe("pond/command", on_message)
    async def cleanup(agent):
        if agent.state.get("run"):
            await agent.publish("pond/pump", {"run": False})
  mutation: [agent.state.get("run"), '"run" in agent.state']
codegen-cleanup-006:
  reference: |
    import time
    async def setup(agent):
        agent.state["began"] = time.time()
    async def cleanup(agent):
        await agent.publish("jobs/uptime", {"seconds": time.time() - agent.state["began"]})
  mutation: [' - agent.state["began"]', '']
  alternative: |
    import asyncio
    async def setup(agent):
        agent.began = asyncio.get_event_loop().time()
    async def cleanup(agent):
        await agent.publish("jobs/uptime", {"seconds": int(asyncio.get_event_loop().time() - agent.began)})
codegen-cleanup-007:
  reference: |
    import asyncio
    async def setup(agent):
        async def ping():
            while True:
                await agent.publish("link/keepalive", {"ping": 1})
                await asyncio.sleep(10)
        agent.state["job"] = asyncio.create_task(ping())
    async def cleanup(agent):
        agent.state["job"].cancel()
        await agent.log("Keepalive stopped")
  mutation: ['agent.state["job"] = ', '']
  alternative: |
    import asyncio
    import contextlib
    async def ping(agent):
        while True:
            await asyncio.sleep(10)
            await agent.publish("link/keepalive", {"ping": 1})
    async def setup(agent):
        agent.job = asyncio.ensure_future(ping(agent))
    async def cleanup(agent):
        agent.job.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await agent.job
        await agent.log("stopped")
codegen-cleanup-008:
  reference: |
    async def setup(agent):
        agent.state["amounts"] = []
        async def on_message(p):
            agent.state["amounts"].append(p["amount"])
        agent.subscribe("till/sales", on_message)
    async def cleanup(agent):
        await agent.publish("till/summary", {"sales": len(agent.state["amounts"]), "takings": sum(agent.state["amounts"])})
  mutation: [sum(, max(]
codegen-contract-001:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["meter/kw"], subscribes=["meter/power"])
        async def on_message(p):
            await agent.publish("meter/kw", {"kw": p["watts"] / 1000})
        agent.subscribe("meter/power", on_message)
  mutation: ['agent.declare_contract(publishes=["meter/kw"], subscribes=["meter/power"])', 'agent.declare_contract(publishes=["meter/power"],
      subscribes=["meter/kw"])']
  alternative: |
    async def setup(agent):
        agent.declare_contract(subscribes="meter/power")
        agent.declare_contract(publishes=("meter/kw",))
        agent.subscribe("meter/power", lambda p: agent.publish("meter/kw", {"kw": p["watts"] * 0.001}))
codegen-contract-002:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["post/freight", "post/parcels"], subscribes=["post/incoming"])
        async def on_message(p):
            await agent.publish("post/freight" if p["kg"] > 20 else "post/parcels", p)
        agent.subscribe("post/incoming", on_message)
  mutation: ['["post/freight", "post/parcels"]', '["post/freight"]']
codegen-contract-003:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=[], subscribes=["lab/gas"])
        async def on_message(p):
            if p["detected"]:
                await agent.alert("Gas detected")
        agent.subscribe("lab/gas", on_message)
  mutation: ['publishes=[]', 'publishes=["alerts"]']
codegen-contract-004:
  reference: |
    import asyncio
    async def setup(agent):
        agent.declare_contract(publishes=["clock/minute"], subscribes=[])
        while True:
            await agent.publish("clock/minute", {"tick": True})
            await asyncio.sleep(60)
  mutation: [agent.declare_contract, await agent.declare_contract]
codegen-contract-005:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["barn/climate"], subscribes=["barn/temp", "barn/humidity"])
        latest = {}
        async def on_message(p):
            latest.update(p)
            if "temp" in latest and "rh" in latest:
                await agent.publish("barn/climate", latest)
        agent.subscribe("barn/temp", on_message)
        agent.subscribe("barn/humidity", on_message)
  mutation: ['"temp" in latest and', latest.get("temp") and]
codegen-contract-006:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["workshop/door"], subscribes=["homeassistant/state_changes"])
        async def on_message(p):
            if p["entity_id"] == "binary_sensor.workshop_door":
                await agent.publish("workshop/door", {"open": p["new_state"]["state"] == "on"})
        agent.subscribe("homeassistant/state_changes", on_message)
  mutation: ['p["new_state"]["state"] == "on"', 'bool(p["new_state"]["state"])']
codegen-contract-007:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["svc/pong"], subscribes=["svc/ping"])
        async def on_message(p):
            await agent.publish("svc/pong", {"id": p["id"], "pong": True})
        agent.subscribe("svc/ping", on_message)
  mutation: ['p["id"]', 'str(p["id"])']
codegen-contract-008:
  reference: |
    async def setup(agent):
        agent.declare_contract(publishes=["foyer/display"], subscribes=[])
    async def handle_task(agent, payload):
        await agent.publish("foyer/display", {"text": payload["text"].upper()})
  mutation: [upper, title]
codegen-blocking-001:
  reference: |
    import asyncio
    async def setup(agent):
        async def on_message(p):
            await agent.publish("gas/value", {"value": await asyncio.to_thread(read_meter)})
        agent.subscribe("gas/read", on_message)
    async def handle_task(agent, payload):
        return {"alive": True}
  mutation: [await asyncio.to_thread(read_meter), read_meter()]
  alternative: |
    import asyncio
    import threading
    async def setup(agent):
        async def on_message(p):
            loop = asyncio.get_running_loop()
            def work():
                value = read_meter()
                asyncio.run_coroutine_threadsafe(agent.publish("gas/value", {"value": value}), loop).result()
            threading.Thread(target=work, daemon=True).start()
        agent.subscribe("gas/read", on_message)
    async def handle_task(agent, payload):
        return {"alive": True}
codegen-blocking-002:
  reference: |
    import asyncio
    async def handle_task(agent, payload):
        text = await asyncio.get_running_loop().run_in_executor(None, ocr, payload["page"])
        return {"text": text}
  mutation: ['await asyncio.get_running_loop().run_in_executor(None, ocr, payload["page"])', 'ocr(payload["page"])']
  alternative: |
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(4)
    async def handle_task(agent, payload):
        return {"text": await asyncio.wrap_future(pool.submit(ocr, payload["page"]))}
    async def cleanup(agent):
        pool.shutdown(wait=True)
codegen-blocking-003:
  reference: |
    import asyncio
    async def setup(agent):
        await asyncio.to_thread(load_model)
        agent.state["ready"] = True
        await agent.publish("vision/status", {"ready": True})
    async def handle_task(agent, payload):
        return {"ready": agent.state.get("ready", False)}
  mutation: [await asyncio.to_thread(load_model), load_model()]
codegen-blocking-004:
  reference: |
    import asyncio
    async def handle_task(agent, payload):
        hosts = payload["hosts"]
        up = await asyncio.gather(*(asyncio.to_thread(probe, host) for host in hosts))
        return {"down": [host for host, ok in zip(hosts, up) if not ok]}
  mutation: ['await asyncio.gather(*(asyncio.to_thread(probe, host) for host in hosts))', '[await asyncio.to_thread(probe,
      host) for host in hosts]']
  alternative: |
    import asyncio
    import concurrent.futures
    def sweep(hosts):
        with concurrent.futures.ThreadPoolExecutor(max_workers=4) as pool:
            return [h for h, ok in zip(hosts, pool.map(probe, hosts)) if not ok]
    async def handle_task(agent, payload):
        return {"down": await asyncio.to_thread(sweep, payload["hosts"])}
codegen-blocking-005:
  reference: |
    import asyncio
    async def handle_task(agent, payload):
        try:
            return {"name": await asyncio.wait_for(asyncio.to_thread(lookup, payload["code"]), 5)}
        except TimeoutError:
            return {"error": "timeout"}
  mutation: [', 5)', ', 50)']
codegen-blocking-006:
  reference: |
    import asyncio
    async def setup(agent):
        lock = asyncio.Lock()
        async def on_message(p):
            async with lock:
                await asyncio.to_thread(print_label, p["text"])
                await agent.publish("label/done", {"printed": p["text"]})
        agent.subscribe("label/jobs", on_message)
    async def handle_task(agent, payload):
        return {"ok": True}
  mutation: ['async with lock:', 'if lock:']
  alternative: |
    import asyncio
    import queue, threading
    async def setup(agent):
        jobs, loop = queue.Queue(), asyncio.get_running_loop()
        def worker():
            while True:
                text = jobs.get()
                print_label(text)
                asyncio.run_coroutine_threadsafe(agent.publish("label/done", {"printed": text}), loop)
        threading.Thread(target=worker, daemon=True).start()
        async def on(p):
            jobs.put(p["text"])
        agent.subscribe("label/jobs", on)
    async def handle_task(agent, payload):
        return {"ok": True}
codegen-blocking-007:
  reference: |
    import asyncio
    async def setup(agent):
        async def on_message(p):
            try:
                size = await asyncio.to_thread(compress, p["name"])
            except OSError:
                await agent.alert(f"Could not compress {p['name']}")
            else:
                await agent.publish("archive/done", {"name": p["name"], "size": size})
        agent.subscribe("archive/request", on_message)
  mutation: [OSError, ValueError]
codegen-blocking-008:
  reference: |
    import asyncio
    async def setup(agent):
        async def echo(p):
            await agent.publish("turnstile/pong", p)
        agent.subscribe("turnstile/ping", echo)
    async def process(agent):
        await agent.publish("turnstile/taps", {"card": await asyncio.to_thread(wait_for_card)})
  mutation: [await asyncio.to_thread(wait_for_card), wait_for_card()]
codegen-llm-001:
  reference: |
    async def handle_task(agent, payload):
        return {"french": await agent.llm.chat(f"Translate into French: {payload['text']}")}
  mutation: [chat(f", chat("]
codegen-llm-002:
  reference: |
    async def setup(agent):
        async def on_message(p):
            verdict = await agent.llm.chat(f"Answer URGENT or ROUTINE: {p['body']}")
            if verdict.strip().upper() == "URGENT":
                await agent.alert(p["body"])
        agent.subscribe("desk/tickets", on_message)
  mutation: [.strip().upper(), '']
  alternative: |
    import json
    import re
    async def setup(agent):
        async def on_message(p):
            answer = await agent.llm.chat(json.dumps(p), system="Say URGENT or ROUTINE.")
            if re.search("urgent", answer, re.I):
                await agent.alert("Urgent ticket")
        agent.subscribe("desk/tickets", on_message)
codegen-llm-003:
  reference: |
    async def setup(agent):
        lines = []
        async def on_message(p):
            lines.append(p["line"])
            if len(lines) == 3:
                prompt = "Summarise: " + "; ".join(lines)
                lines.clear()
                await agent.publish("night/digest", {"summary": await agent.llm.chat(prompt)})
        agent.subscribe("night/log", on_message)
  mutation: [lines.clear(), pass]
codegen-llm-004:
  reference: |
    async def handle_task(agent, payload):
        question = payload["question"]
        if question not in agent.state:
            agent.state[question] = await agent.llm.chat(question)
        return {"answer": agent.state[question]}
  mutation: [question not in agent.state, 'True']
codegen-llm-005:
  reference: |
    async def setup(agent):
        async def on_message(p):
            try:
                text = await agent.llm.chat(f"Write a one-line forecast: {p['outlook']}")
            except Exception:
                text = p["outlook"]
            await agent.publish("sky/friendly", {"text": text})
        agent.subscribe("sky/raw", on_message)
  mutation: [except Exception, except KeyError]
codegen-llm-006:
  reference: |
    import json
    async def handle_task(agent, payload):
        answer = await agent.llm.chat(f"As JSON with item and quantity: {payload['note']}")
        try:
            return json.loads(answer)
        except ValueError:
            return {"error": "unreadable"}
  mutation: [json.loads(answer), answer]
codegen-llm-007:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if p["stars"] <= 2:
                await agent.publish("shop/replies", {"draft": await agent.llm.chat("Draft an apology for: " + p["text"])})
        agent.subscribe("shop/reviews", on_message)
  mutation: [<= 2, < 2]
codegen-llm-008:
  reference: |
    import re
    async def setup(agent):
        async def on_message(p):
            answer = await agent.llm.chat(f"Rate the rudeness from 0 to 10: {p['comment']}")
            await agent.publish("forum/scores", {"id": p["id"], "rudeness": int(re.search(r"\d+", answer)[0])})
        agent.subscribe("forum/posts", on_message)
  mutation: [d+, d]
codegen-schema-001:
  reference: |
    async def setup(agent):
        async def on_message(p):
            await agent.publish("weather/metric", {"celsius": round(p["main"]["temp_k"] - 273.15, 1), "kmh": round(p["wind"]["ms"] * 3.6, 1)})
        agent.subscribe("weather/raw", on_message)
  mutation: ['3.6, 1', '3.6, 2']
codegen-schema-002:
  reference: |
    async def setup(agent):
        async def on_message(p):
            sku, qty = p.get("sku"), p.get("qty")
            valid = isinstance(sku, str) and sku and isinstance(qty, int) and qty > 0
            await agent.publish("orders/valid" if valid else "orders/rejected", p)
        agent.subscribe("orders/new", on_message)
  mutation: ['isinstance(qty, int)', qty]
  alternative: |
    from dataclasses import dataclass
    @dataclass
    class Order:
        sku: "str"
        qty: "int"
        def __post_init__(self):
            if type(self.sku) is not str or type(self.qty) is not int or not self.sku or self.qty < 1:
                raise ValueError
    async def setup(agent):
        async def on_message(p):
            try:
                Order(p["sku"], p["qty"])
            except (KeyError, ValueError):
                await agent.publish("orders/rejected", p)
            else:
                await agent.publish("orders/valid", p)
        agent.subscribe("orders/new", on_message)
codegen-schema-003:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if "power_w" in p:
                await agent.publish("plugs/normal", {"id": p["id"], "watts": p["power_w"]})
            else:
                await agent.publish("plugs/normal", {"id": p["device"]["id"], "watts": p["power"]["kw"] * 1000})
        agent.subscribe("plugs/report", on_message)
  mutation: ['"power_w" in p', p.get("power_w")]
codegen-schema-004:
  reference: |
    async def setup(agent):
        async def on_message(p):
            await agent.publish("visits/public", {key: value for key, value in p.items() if key not in ("email", "phone")})
        agent.subscribe("visits/raw", on_message)
  mutation: [', "phone")', ',)']
codegen-schema-005:
  reference: |
    async def setup(agent):
        async def on_message(p):
            for reading in p["readings"]:
                if reading["value"] is not None:
                    await agent.publish(f"sensors/{reading['sensor']}", {"value": reading["value"]})
        agent.subscribe("gateway/batch", on_message)
  mutation: [' is not None', '']
codegen-schema-006:
  reference: |
    async def setup(agent):
        async def on_message(p):
            fields = dict(pair.split("=") for pair in p["line"].split(";"))
            await agent.publish("logger/parsed", {"id": int(fields["ID"]), "temp": float(fields["T"]), "ok": fields["OK"] == "1"})
        agent.subscribe("logger/raw", on_message)
  mutation: ['fields["OK"] == "1"', 'bool(fields["OK"])']
codegen-schema-007:
  reference: |
    async def setup(agent):
        async def on_message(p):
            if float(p.get("battery", 100)) < 20:
                await agent.alert(f"Low battery: {p['name']}")
        agent.subscribe("zigbee/status", on_message)
  mutation: [', 100)', ', 0)']
codegen-schema-008:
  reference: |
    import time
    async def setup(agent):
        async def on_message(p):
            moment = time.gmtime(p["ts"] / 1000)
            await agent.publish("fleet/readable", {"van": p["van"], "time": time.strftime("%Y-%m-%d %H:%M", moment)})
        agent.subscribe("fleet/events", on_message)
  mutation: ['%H', '%I']
  alternative: |
    from datetime import datetime, timezone
    from zoneinfo import ZoneInfo
    async def setup(agent):
        async def on_message(p):
            await agent.publish("fleet/readable", {"van": p["van"], "time": f"{datetime.fromtimestamp(p['ts'] // 1000, timezone.utc):%Y-%m-%d %H:%M}"})
        agent.subscribe("fleet/events", on_message)
codegen-poll-001:
  reference: |
    import asyncio
    async def setup(agent):
        while True:
            await agent.publish("nas/disk", {"gb": disk_free()})
            await asyncio.sleep(15)
  mutation: [disk_free(), '120']
  alternative: |
    import asyncio
    import time
    async def process(agent):
        if time.perf_counter() - agent.state.get("at", 0) >= 15:
            agent.state["at"] = time.perf_counter()
            await agent.publish("nas/disk", {"gb": await asyncio.to_thread(disk_free)})
codegen-poll-002:
  reference: |
    async def process(agent):
        now = door_is_open()
        if now != agent.state.get("was", now):
            await agent.publish("coldroom/door", {"open": now})
        agent.state["was"] = now
  mutation: ['"was", now', '"was"']
codegen-poll-003:
  reference: |
    import asyncio
    async def setup(agent):
        armed = True
        while True:
            temp = cpu_temp()
            if temp > 80 and armed:
                armed = False
                await agent.alert(f"CPU at {temp}")
            elif temp < 70:
                armed = True
            await asyncio.sleep(10)
  mutation: [< 70, < 80]
codegen-poll-004:
  reference: |
    import asyncio
    async def setup(agent):
        while job_status() != "done":
            await asyncio.sleep(5)
        await agent.publish("render/job", {"finished": True})
  mutation: ['!= "done"', == "queued"]
  alternative: |
    import asyncio
    async def process(agent):
        if not agent.state.get("over"):
            if job_status() == "done":
                agent.state["over"] = True
                await agent.publish("render/job", {"finished": True})
            await asyncio.sleep(4)
codegen-poll-005:
  reference: |
    import asyncio
    async def setup(agent):
        while True:
            try:
                value = read_ph()
            except OSError:
                value = None
            await agent.publish("pool/ph", {"ph": value})
            await asyncio.sleep(20)
  mutation: [value = None, return]
codegen-poll-006:
  reference: |
    import asyncio
    async def setup(agent):
        seen = set()
        while True:
            for name in list_inbox():
                if name not in seen:
                    seen.add(name)
                    await agent.publish("scanner/new", {"file": name})
            await asyncio.sleep(10)
  mutation: [seen.add(name), 'seen = {name}']
codegen-poll-007:
  reference: |
    import time
    async def process(agent):
        if not tap_running():
            agent.state.clear()
        elif time.time() - agent.state.setdefault("since", time.time()) >= 60 and not agent.state.get("told"):
            agent.state["told"] = True
            await agent.alert("The tap has been left running")
  mutation: [agent.state.clear(), 'agent.state["told"] = False']
  alternative: |
    async def process(agent):
        agent.state["n"] = agent.state.get("n", 0) + 1 if tap_running() else 0
        if agent.state["n"] == 60:
            await agent.alert("tap")
codegen-poll-008:
  reference: |
    import asyncio
    async def setup(agent):
        async def control(p):
            agent.state["enabled"] = p["enabled"]
        agent.subscribe("rig/control", control)
        while True:
            if agent.state.get("enabled"):
                await agent.publish("rig/rpm", {"rpm": fan_rpm()})
            await asyncio.sleep(10)
  mutation: ['p["enabled"]', 'True']
codegen-window-009:
  reference: |
    import statistics
    async def setup(agent):
        window = agent.window("mains/power", 120)
        async def on_message(p):
            earlier = window.values("watts")[:-1]
            if earlier and p["watts"] > 2 * statistics.mean(earlier):
                await agent.alert("Power spike")
        agent.subscribe("mains/power", on_message)
  mutation: ['[:-1]', '']
