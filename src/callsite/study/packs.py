"""Finding packs through the `callsite.packs` entry point."""

from importlib.metadata import entry_points

from callsite.core.errors import CallsiteError, suggest
from callsite.core.site import Pack


def load_pack(name: str, where: str) -> Pack:
    installed = entry_points(group="callsite.packs")
    if name not in installed.names:
        raise CallsiteError(
            f'{where}: "{name}" is not an installed pack. {suggest(name, sorted(installed.names))}'
        )
    pack: Pack = installed[name].load()
    return pack
