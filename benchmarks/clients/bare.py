"""The floor: the same requests from plain aiohttp, checked and counted, with nothing stored."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url, at_once):
    system = {"role": "system", "content": Path("system.txt").read_text()}
    cases = map(json.loads, Path("cases.jsonl").read_text().splitlines())
    verdicts = []

    async def worker(session):
        for case in cases:
            messages = [system, {"role": "user", "content": case["prompt"]}]
            body = {"model": "gpt-4o", "messages": messages, "max_tokens": 10, "temperature": 0}
            async with session.post(url, json=body) as response:
                verdicts.append(
                    (await response.json())["choices"][0]["message"]["content"] == case["expected"]
                )

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(at_once)))
    print(f"{sum(verdicts):,}/{len(verdicts):,}")


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
