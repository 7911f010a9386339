import json

import pytest

from callsite.core.tool import ToolError
from callsite.packs.netbox.filters import make_query
from callsite.packs.netbox.inventory import Inventory
from callsite.packs.netbox.object_types import TYPES
from callsite.packs.netbox.tools import make_tools
from tests.support.netbox import INVENTORY, call_tool

TOOLS = make_tools(INVENTORY, INVENTORY)


async def get(object_type, filters=None, **more):
    result = await call_tool(TOOLS, "get_objects", object_type=object_type, filters=filters or {}, **more)
    assert not result.rejected, result.text
    return json.loads(result.text)


async def test_pages_cover_every_row_once():
    ids, offset = [], 0
    while offset is not None:
        page = await get("dcim.device", offset=offset, fields=["id"])
        ids, offset = ids + [row["id"] for row in page["results"]], page.get("next_offset")
    assert ids == list(range(1, 73))


@pytest.mark.parametrize(("limit", "rows"), [(3, 3), (0, 50), (1000, 50)])
async def test_a_page_has_a_largest_size(limit, rows):
    page = await get("dcim.interface", limit=limit)
    assert (page["count"], len(page["results"]), page["next_offset"]) == (222, rows, rows)


@pytest.mark.parametrize(
    ("object_type", "filters", "count"),
    [
        *[
            ("dcim.site", {"tenant": t}, 14)
            for t in ("Halvard Freight", "halvard-freight", "HALVARD freight")
        ],
        ("dcim.site", {"tenant_id": "1"}, 14),
        ("dcim.site", {"tenant": "Halvard"}, 0),
        ("dcim.site", {"tenant": "Halvard Freight", "tenant_id": 2}, 0),
        ("dcim.site", {"name": "Brindlecote"}, 1),
        ("dcim.site", {"name__ic": "LECOTE"}, 2),
        ("dcim.site", {"name__iew": "east", "status": "active"}, 1),
        ("dcim.site", {"q": "brindle"}, 2),
        ("dcim.device", {"role": "perimeter-firewall"}, 9),
        ("ipam.vlan", {"vid": 100}, 12),
        ("ipam.vlan", {"vid": ["100", 1000]}, 21),
        ("ipam.ipaddress", {"address": "10.1.0.1"}, 1),
        ("ipam.ipaddress", {"address": "10.1.0.1/24"}, 1),
        ("ipam.prefix", {"q": "10.1.45.9"}, 1),
    ],
)
async def test_filters_take_names_slugs_and_ids(object_type, filters, count):
    assert (await get(object_type, filters))["count"] == count


async def test_an_unused_status_is_answered_with_those_in_use():
    note = (await get("dcim.site", {"status": "up"}))["note"]
    assert note == "No dcim.site has status up. In use: active, planned, retired, staging."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"filters": {"tenant_name": "Ostrel Labs"}}, 'has no filter "tenant_name". Use: name, slug'),
        ({"filters": {"tenant__name": "Ostrel Labs"}}, "has no filter"),
        ({"filters": {"status__ic": "act"}}, "has no filter"),
        ({"filters": {"tenant_id": "Ostrel Labs"}}, "a whole number"),
        *[({"filters": {"name": v}}, "text or a whole number") for v in (None, "", True, 1.5, {}, [[]])],
        ({"filters": {"name": []}}, "from 1 to 100 values"),
        ({"filters": {"q": "a\0"}}, "one plain text"),
        ({"filters": "name=x"}, "is not of type 'object'"),
        ({"fields": ["vlans"]}, 'has no field "vlans"'),
        ({"limit": -1}, "cannot be negative"),
        ({"offset": 10**30}, "must be from 0"),
        ({"object_type": "sites"}, "is not one of"),
    ],
)
async def test_bad_arguments_are_rejected_and_never_ignored(arguments, message):
    result = await call_tool(TOOLS, "get_objects", **{"object_type": "dcim.site", **arguments})
    assert (result.rejected, result.crash) == (True, None)
    assert message in result.text


def test_a_name_that_hundreds_share_is_not_sent_as_hundreds_of_ids():
    rows = [{"id": n, "site": f"s{n}", "site_id": n, "rack": "R1", "rack_id": n} for n in range(400)]
    large, kind = Inventory(INVENTORY.rows | {"dcim.device": rows}), TYPES["dcim.device"]
    assert make_query(large, kind, {"rack": "R1", "site": "s7"}).values == {"rack_id": [7], "site_id": [7]}
    with pytest.raises(ToolError, match="Add a filter"):
        make_query(large, kind, {"rack": "R1"})


async def test_an_object_is_fetched_by_its_id():
    found = await call_tool(TOOLS, "get_object_by_id", object_type="tenancy.tenant", object_id=2)
    assert found.text == '{"id":2,"name":"Ostrel Labs","slug":"ostrel-labs"}'
    assert (await call_tool(TOOLS, "get_object_by_id", object_type="dcim.site", object_id=99)).rejected


async def test_a_search_says_when_it_shows_only_some_hits():
    found = json.loads((await call_tool(TOOLS, "search_objects", query="rtr")).text)
    assert list(found) == ["dcim.device"]
    assert (found["dcim.device"]["count"], len(found["dcim.device"]["results"])) == (27, 5)
    assert "netbox_get_objects" in found["dcim.device"]["note"]
