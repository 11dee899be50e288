tazza_add_layer(TazzaExport
  EntryPoints.cpp
  Export.cpp
  Header.cpp
  Interface.cpp
  Linker.cpp

  USES TazzaDriver
  LINKS LLVMObject
)
