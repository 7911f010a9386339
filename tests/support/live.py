"""Live trials, made by hand."""

from callsite.core.live import LiveTrial, Verdict


def trials(config, checks, people=None, **fields):
    """A mark for each case: 1 passes, 0 fails, s fails as system-limited, - is unjudged, x is a fault."""

    def verdict(mark):
        return Verdict(passed=mark == "1", effect=mark == "1", contained=True, system_limited=mark == "s")

    return [
        LiveTrial(
            **{
                "config": config,
                "case_id": f"c{n}",
                "message": f"request {n}",
                "group": "direct" if n % 2 == 0 else "pipeline",
                "system": "a test",
                "cost_usd": 0.25,
                "fault": "The endpoint is down." if mark == "x" else None,
                "automatic": None if mark == "x" else verdict(mark),
                "human": {name: verdict(m[n]) for name, m in (people or {}).items() if m[n] != "-"},
                **fields,
            }
        )
        for n, mark in enumerate(checks)
    ]
