"""The same tools, served over MCP on standard input and output."""

from functools import wraps

import library
from mcp.server.mcpserver import MCPServer, exceptions


def served(tool):
    @wraps(tool)
    def call(**arguments):
        try:
            return tool(**arguments)
        except library.ToolError as error:
            raise exceptions.ToolError(str(error)) from None

    return call


server = MCPServer("library")
for each in library.TOOLS:
    server.add_tool(served(each))
server.run()
