from tests.gateway.conftest import gateway, makers
from tests.support.hass import registries

__all__ = ["gateway", "makers", "registries"]
