# Turns PAGE.raw, from mlir-tblgen, into PAGE.md, without what only C++ cares about.

file(READ "${PAGE}.raw" text)
string(REGEX REPLACE "\n(Traits|Interfaces|Effects): [^\n]*\n" "" text "${text}")
string(REGEX REPLACE "Syntax:\n\n```\n[^`]*(`[^`\n]+`[^`]*)*```\n" "" text "${text}")
string(REGEX REPLACE " \\(tazza::[A-Za-z0-9]+\\)" "" text "${text}")
string(REGEX REPLACE "\\[TOC\\]\n" "" text "${text}")
string(REGEX REPLACE "\n## Enums.*" "" text "${text}")
string(REGEX REPLACE "\n\n\n+" "\n\n" text "${text}")
if(NOT text MATCHES "\n# ")
  string(REPLACE "-->\n" "-->\n\n# Passes\n\n[Architecture](architecture.md) shows how they fit together.\n" text "${text}")
endif()
file(WRITE "${PAGE}.md" "${text}")
