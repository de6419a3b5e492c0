"""Tools read files through this module, which protects every secret that this server holds."""

from handrail.facts.contents import File
from handrail.facts.protected_files import ProtectedFiles
from handrail.server.call import Call


def protected_files(call: Call) -> ProtectedFiles:
    return call.services.protected_files


def readable_file(call: Call, path: str) -> File:
    return File(path, protected_files(call), call.services.mask)
